//! Durations and fractions of a second, read exactly. The twin of `numbers.py`.

pub const NS_PER_S: u64 = 1_000_000_000;
const LONGEST_ETIME_NS: u128 = 1 << 52;
const LONGEST_TEXT: usize = 64;
const MOST_DIGITS: usize = 18;
const TENS: [u64; 10] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, NS_PER_S];
const SUFFIXES: [(&str, u64); 7] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", NS_PER_S),
    ("m", 60 * NS_PER_S),
    ("h", 3600 * NS_PER_S),
];

/// The value of the leading digits, `most` at the most, and how many there were.
#[inline(always)]
fn leading(text: &[u8], most: usize) -> (u64, usize) {
    let mut value = 0;
    let text = &text[..text.len().min(most)];
    for (count, byte) in text.iter().enumerate() {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return (value, count);
        }
        value = value * 10 + u64::from(digit);
    }
    (value, text.len())
}

/// Of at most nine digits.
#[inline(always)]
pub fn whole_number(text: &[u8]) -> Option<i32> {
    let (value, digits) = leading(text, 9);
    (digits == text.len()).then_some(value as i32)
}

/// `12`, `0.012`, `1e-3`, `1m2.5s`, or a list of attempts such as `0.012, 0.030`, added up.
#[inline(always)]
pub fn duration_ns(text: &[u8], unit_ns: u64, nanosecond_fraction: bool) -> Option<u64> {
    let total = match leading(text, MOST_DIGITS) {
        (whole, digits @ 1..) => {
            let whole = u128::from(whole) * u128::from(unit_ns);
            match plain_fraction_ns(&text[digits..], unit_ns, nanosecond_fraction) {
                Some(fraction) => whole + u128::from(fraction),
                None => sum_of_terms(text, unit_ns)?,
            }
        }
        _ => sum_of_terms(text, unit_ns)?,
    };
    (total <= LONGEST_ETIME_NS).then_some(total as u64)
}

#[inline(always)]
fn plain_fraction_ns(rest: &[u8], unit_ns: u64, nanosecond_fraction: bool) -> Option<u64> {
    let Some((b'.', fraction)) = rest.split_first() else {
        return rest.is_empty().then_some(0);
    };
    let (value, digits) = leading(fraction, 10);
    match (digits, unit_ns) {
        _ if digits < fraction.len() => None,
        (..10, NS_PER_S) => Some(value * TENS[9 - digits]),
        (..10, _) => Some(value * unit_ns / TENS[digits]),
        // Ten digits that count nanoseconds, mirrored if the operation crossed a second.
        (_, NS_PER_S) if nanosecond_fraction && value < NS_PER_S => Some(value),
        (_, NS_PER_S) if nanosecond_fraction => Some(value.abs_diff(2 * NS_PER_S)),
        _ => None,
    }
}

fn sum_of_terms(mut text: &[u8], unit_ns: u64) -> Option<u128> {
    if text.len() > LONGEST_TEXT || text.starts_with(b"-1") {
        return None;
    }
    let mut total = None;
    while let Some(start) = text.iter().position(u8::is_ascii_digit) {
        let (term, rest) = term_ns(&text[start..], unit_ns)?;
        total = Some(total.unwrap_or(0u128).saturating_add(term));
        text = rest;
    }
    total
}

fn term_ns(text: &[u8], unit_ns: u64) -> Option<(u128, &[u8])> {
    let (whole, digits) = leading(text, MOST_DIGITS + 1);
    if digits > MOST_DIGITS {
        return None;
    }
    let (mut rest, mut fraction, mut decimals) = (&text[digits..], 0, 0);
    if let Some(after) = rest.strip_prefix(b".") {
        (fraction, decimals) = leading(after, MOST_DIGITS);
        rest = &after[after.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
    }
    let (power, rest) = exponent(rest).unwrap_or((0, rest));
    let suffix = SUFFIXES.iter().find(|(suffix, _)| rest.starts_with(suffix.as_bytes()));
    let (suffix, unit_ns) = suffix.copied().unwrap_or(("", unit_ns));
    let [whole, fraction] = [whole, fraction].map(|part| u128::from(part) * u128::from(unit_ns));
    let term = whole + fraction / 10u128.pow(decimals as u32);
    let scale = 10u128.saturating_pow(power.unsigned_abs());
    Some((if power < 0 { term / scale } else { term.saturating_mul(scale) }, &rest[suffix.len()..]))
}

fn exponent(text: &[u8]) -> Option<(i32, &[u8])> {
    let (sign, rest) = match text {
        [b'e' | b'E', b'-', rest @ ..] => (-1, rest),
        [b'e' | b'E', b'+', rest @ ..] | [b'e' | b'E', rest @ ..] => (1, rest),
        _ => return None,
    };
    let (power, digits) = leading(rest, 2);
    (digits > 0).then(|| (sign * power as i32, &rest[digits..]))
}

/// The digits after a stamp's seconds. Hexadecimal ones count µs if five, and otherwise ns.
#[inline(always)]
pub fn fraction_ns(text: &[u8], hexadecimal: bool) -> u64 {
    if hexadecimal {
        let digits = text.iter().take(8).filter_map(|&byte| char::from(byte).to_digit(16));
        let value = digits.fold(0, |value, digit| value * 16 + u64::from(digit));
        return (value * if text.len() == 5 { 1000 } else { 1 }).min(NS_PER_S - 1);
    }
    let (value, digits) = leading(text, 9);
    value * TENS[9 - digits]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(text: &str) -> Option<u64> {
        duration_ns(text.as_bytes(), NS_PER_S, true)
    }

    #[test]
    fn durations_are_read_in_every_spelling() {
        assert_eq!(seconds("0.012"), Some(12_000_000));
        assert_eq!(seconds("0.012, 0.030 : -"), Some(42_000_000));
        assert_eq!(seconds("1m2.5s"), Some(62_500_000_000));
        assert_eq!(seconds("6.31µs"), Some(6_310));
        assert_eq!(seconds("2.5e-5"), Some(25_000));
        assert_eq!(duration_ns(b"1.735", 1_000_000, false), Some(1_735_000));
    }

    #[test]
    fn ten_digit_fractions_are_repaired() {
        assert_eq!(seconds("0.0001205793"), Some(1_205_793));
        assert_eq!(seconds("0.1998782464"), Some(1_217_536));
    }

    #[test]
    fn what_is_no_response_time_is_unknown() {
        for text in ["", "-", "-1", "1e99", "9999999999999999999999", "99999999"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
