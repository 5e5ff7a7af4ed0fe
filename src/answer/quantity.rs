//! Numbers with their scale and unit.

use std::fmt;

/// Beyond this many digits an `f64` would make different numbers equal, so they stay text.
const MAX_DIGITS: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub numerator: f64,
    /// 1 unless written as a fraction.
    pub denominator: f64,
    /// How the scale is shown, and its factor: percent, million, ...
    pub scale: Option<(&'static str, f64)>,
    pub unit: Option<&'static str>,
}

impl Quantity {
    pub fn plain(numerator: f64) -> Self {
        Self { numerator, denominator: 1.0, scale: None, unit: None }
    }

    /// Reads `12`, `1,200.5`, `.5` or `3/4`.
    pub fn from_digits(text: &str) -> Option<Self> {
        let Some((numerator, denominator)) = text.split_once('/') else {
            return decimal(text).map(Self::plain);
        };
        let denominator = decimal(denominator).filter(|&denominator| denominator != 0.0)?;
        Some(Self { denominator, ..Self::plain(decimal(numerator)?) })
    }

    /// The number before its scale is applied.
    pub fn written(&self) -> f64 {
        self.numerator / self.denominator
    }

    fn value(&self) -> f64 {
        self.written() * self.scale.map_or(1.0, |(_, factor)| factor)
    }

    /// Charts and labels often leave the scale or unit unsaid, so `42%` is both `42` and `0.42`,
    /// and `5 kg` is `5`. Two that are both said must agree.
    pub fn same(&self, other: &Self) -> bool {
        let close = |first: f64, second: f64| (first - second).abs() <= 1e-15 * first.abs().max(second.abs());
        let one_unscaled = self.scale.is_none() || other.scale.is_none();
        self.unit.zip(other.unit).is_none_or(|(first, second)| first == second)
            && (close(self.value(), other.value()) || one_unscaled && close(self.written(), other.written()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (currency, unit) = match self.unit {
            Some(sign) if is_currency(sign) => (sign, None),
            unit => ("", unit),
        };
        let sign = if self.numerator < 0.0 { "-" } else { "" };
        write!(f, "{sign}{currency}{}", self.numerator.abs())?;
        if self.denominator != 1.0 {
            write!(f, "/{}", self.denominator)?;
        }
        f.write_str(self.scale.map_or("", |(name, _)| name))?;
        unit.map_or(Ok(()), |unit| write!(f, " {unit}"))
    }
}

fn decimal(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut groups = whole.split(',');
    let leading = groups.next()?;
    let grouped =
        !whole.contains(',') || (1..=3).contains(&leading.len()) && groups.all(|group| group.len() == 3);
    let digits = whole.replace(',', "") + fraction;
    let valid = grouped
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && digits.trim_matches('0').len() <= MAX_DIGITS;
    valid.then(|| text.replace(',', "").parse().ok())?.filter(|number: &f64| number.is_finite())
}

/// The value of a number word below a hundred.
pub fn number_word(word: &str) -> Option<f64> {
    const SMALL: [&str; 20] = [
        "zero",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "thirteen",
        "fourteen",
        "fifteen",
        "sixteen",
        "seventeen",
        "eighteen",
        "nineteen",
    ];
    const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
    let position = |names: &[&str]| names.iter().position(|name| *name == word).map(|index| index as f64);
    position(&SMALL).or_else(|| position(&TENS).map(|index| 20.0 + 10.0 * index))
}

pub fn scale(word: &str) -> Option<(&'static str, f64)> {
    Some(match word {
        "%" | "percent" | "pct" => ("%", 0.01),
        "thousand" | "k" => (" thousand", 1e3),
        "million" | "millions" | "mn" => (" million", 1e6),
        "billion" | "billions" | "bn" => (" billion", 1e9),
        "trillion" => (" trillion", 1e12),
        _ => return None,
    })
}

pub fn is_currency(sign: &str) -> bool {
    matches!(sign, "$" | "€" | "£" | "¥" | "₹")
}

/// One spelling for each unit. Units are never converted into one another.
pub fn unit(word: &str) -> Option<&'static str> {
    Some(match word {
        "$" | "dollar" | "dollars" | "usd" => "$",
        "€" | "euro" | "euros" | "eur" => "€",
        "£" | "gbp" => "£",
        "¥" | "yen" | "yuan" => "¥",
        "₹" | "rupee" | "rupees" => "₹",
        "¢" | "cent" | "cents" => "cents",
        "°" | "degree" | "degrees" => "degrees",
        "mm" | "millimeter" | "millimeters" | "millimetre" | "millimetres" => "mm",
        "cm" | "centimeter" | "centimeters" | "centimetre" | "centimetres" => "cm",
        "m" | "meter" | "meters" | "metre" | "metres" => "m",
        "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => "km",
        "inch" | "inches" => "inches",
        "ft" | "foot" | "feet" => "ft",
        "mi" | "mile" | "miles" => "miles",
        "mg" | "milligram" | "milligrams" => "mg",
        "g" | "gram" | "grams" => "g",
        "kg" | "kilogram" | "kilograms" => "kg",
        "lb" | "lbs" => "lb",
        "oz" | "ounce" | "ounces" => "oz",
        "ml" | "milliliter" | "milliliters" | "millilitre" | "millilitres" => "ml",
        "l" | "liter" | "liters" | "litre" | "litres" => "l",
        "sec" | "secs" | "seconds" => "seconds",
        "min" | "mins" | "minute" | "minutes" => "minutes",
        "hr" | "hrs" | "hour" | "hours" => "hours",
        "day" | "days" => "days",
        "week" | "weeks" => "weeks",
        "month" | "months" => "months",
        "yr" | "yrs" | "year" | "years" => "years",
        "mph" => "mph",
        _ => return None,
    })
}
