//! Columns of numbers as lines of text. The twin of `lagscope/outputs/number_rows.py`.

use std::io::Write;

pub enum Part<'a> {
    Fixed(&'a str),
    Texts(Vec<&'a str>),
    Numbers { values: Vec<f64>, width: usize, unknown: &'a str },
}

pub fn append_row(parts: &[Part], row: usize, line: &mut Vec<u8>) {
    for part in parts {
        match part {
            Part::Fixed(text) if text.len() == 1 => line.push(text.as_bytes()[0]),
            Part::Fixed(text) => line.extend_from_slice(text.as_bytes()),
            Part::Texts(texts) => line.extend_from_slice(texts[row].as_bytes()),
            Part::Numbers { values, width, unknown } => {
                let start = line.len();
                match values[row] {
                    value if value.is_nan() => line.extend_from_slice(unknown.as_bytes()),
                    value => append_number(value, line),
                }
                if let Some(missing @ 1..) = width.checked_sub(line.len() - start) {
                    line.resize(start + width, b' ');
                    line[start..].rotate_right(missing);
                }
            }
        }
    }
}

/// To three decimals, without trailing zeros.
fn append_number(value: f64, line: &mut Vec<u8>) {
    if (0.0..10.).contains(&value) && f64::from(value as u8) == value {
        return line.push(b'0' + value as u8);
    }
    let (start, scaled) = (line.len(), value * 1000.);
    let mut rest = (scaled + 0.5) as u64;
    // Near a tie, only the exact decimal expansion can say which way to round.
    if (0.0..1e13).contains(&scaled) && (scaled - rest as f64).abs() < 0.49 {
        let (mut digits, mut at) = ([b'.'; 20], 20);
        while rest > 0 || at > 15 {
            at -= if at == 17 { 2 } else { 1 };
            (digits[at], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        digits[at..].iter().for_each(|&digit| line.push(digit)); // too few for a call to memcpy
    } else {
        _ = write!(line, "{value:.3}");
    }
    while line.last() == Some(&b'0') {
        line.pop();
    }
    line.truncate(line.len() - usize::from(line.last() == Some(&b'.')));
    if line[start..] == *b"-0" {
        line.remove(start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded_exactly_and_lose_their_trailing_zeros() {
        let cases = [(0., "0"), (100., "100"), (0.0125, "0.013"), (0.0625, "0.062"), (-1e-9, "0")];
        for (value, text) in cases.into_iter().chain([(-2.5, "-2.5"), (1e15, "1000000000000000")]) {
            let mut line = Vec::new();
            append_number(value, &mut line);
            assert_eq!(line, text.as_bytes());
        }
    }
}
