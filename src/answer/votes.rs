//! Counting answers that mean the same.

use super::same;

/// The distinct answers with their counts, the commonest first and otherwise in order of arrival.
#[derive(Clone, Debug, Default)]
pub struct Votes(Vec<(String, usize)>);

impl<'a> FromIterator<&'a str> for Votes {
    fn from_iter<I: IntoIterator<Item = &'a str>>(answers: I) -> Self {
        let mut counts: Vec<(String, usize)> = Vec::new();
        for answer in answers {
            match counts.iter_mut().find(|(counted, _)| counted == answer || same(counted, answer)) {
                Some((_, count)) => *count += 1,
                None => counts.push((answer.to_owned(), 1)),
            }
        }
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        Self(counts)
    }
}

impl Votes {
    /// The answer with more votes than any other.
    pub fn winner(&self) -> Option<&str> {
        let (answer, count) = self.0.first()?;
        self.0.get(1).is_none_or(|(_, second)| second < count).then_some(answer)
    }

    pub fn count(&self, answer: &str) -> usize {
        self.0.iter().find(|(counted, _)| same(counted, answer)).map_or(0, |&(_, count)| count)
    }

    pub fn answers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(answer, _)| answer.as_str())
    }
}
