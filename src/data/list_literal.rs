//! Lists that were saved as text in a cell.

use std::str::Chars;

use serde_json::Value;

/// Reads a list as JSON, Python or NumPy prints it: `["a", 1]`, `['a', "b's"]` or `['a' 'b']`.
pub fn parse(text: &str) -> Option<Vec<Value>> {
    let inner = text.trim().strip_prefix('[')?;
    serde_json::from_str(text).ok().or_else(|| {
        let mut chars = inner.chars();
        items(&mut chars, true).filter(|_| chars.as_str().is_empty())
    })
}

/// The items up to the closing bracket. Lists nest once, as an `answer_map` does.
fn items(chars: &mut Chars, may_nest: bool) -> Option<Vec<Value>> {
    let mut list = Vec::new();
    loop {
        let rest = chars.as_str();
        match chars.next()? {
            ']' => return Some(list),
            '[' if may_nest => list.push(items(chars, false)?.into()),
            quote @ ('\'' | '"') => list.push(string(chars, quote)?.into()),
            ',' | ' ' | '\n' | '\r' => {}
            _ => {
                let (number, after) = rest.split_at(rest.find([',', ' ', ']'])?);
                list.push(Value::Number(number.parse().ok()?));
                *chars = after.chars();
            }
        }
    }
}

fn string(chars: &mut Chars, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            end if end == quote => return Some(text),
            '\\' => match chars.next()? {
                'n' => text.push('\n'),
                'r' => text.push('\r'),
                't' => text.push('\t'),
                'x' => text.push(code_point(chars, 2)?),
                'u' => text.push(code_point(chars, 4)?),
                'U' => text.push(code_point(chars, 8)?),
                escaped @ ('\\' | '\'' | '"') => text.push(escaped),
                other => text.extend(['\\', other]),
            },
            other => text.push(other),
        }
    }
}

fn code_point(chars: &mut Chars, digits: usize) -> Option<char> {
    char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_read_as_python_prints_them() {
        let read = |text| parse(text).map(Value::from);
        assert_eq!(read(r#"['a, b', "it's", 'x\'y\xa0', 3]"#), Some(json!(["a, b", "it's", "x'y\u{a0}", 3])));
        assert_eq!(read("['a' 'b'\n 'c']"), Some(json!(["a", "b", "c"])));
        assert_eq!(read("[['yes', 1], ['no', 2.5]]"), Some(json!([["yes", 1], ["no", 2.5]])));
        for text in ["[Spain, France]", "['a'] and more", "['a", "plain"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
