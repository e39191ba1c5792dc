//! Cutting fields down to what is compared. The twin of functions in `shapes.py` and `names.py`.

use memchr::{memchr, memchr2, memrchr};

use crate::bytes::Span;
use crate::numbers::{NS_PER_S, duration_ns};

const LONGEST_FILTER: usize = 4000;

/// Appends the filter with `?` for each value. Python then makes the name from far fewer texts.
pub fn append_without_values(filter: &[u8], to: &mut Vec<u8>) {
    let mut rest = &filter[..filter.len().min(LONGEST_FILTER)];
    while let Some(sign) = memchr(b'=', rest) {
        to.extend_from_slice(&rest[..=sign]);
        rest = &rest[sign + 1..];
        let value;
        (value, rest) = rest.split_at(memchr2(b'(', b')', rest).unwrap_or(rest.len()));
        let mut from = 0;
        for star in memchr::memchr_iter(b'*', value) {
            to.extend_from_slice(if star > from { b"?*" } else { b"*" });
            from = star + 1;
        }
        if from < value.len() {
            to.push(b'?');
        }
    }
    to.extend_from_slice(rest);
}

/// The first address, without its port.
pub fn bare_address(text: &[u8], has_port: bool) -> &[u8] {
    let before = |end, text: &[u8]| memchr(end, text).unwrap_or(text.len());
    let text = &text[..before(b',', text)];
    if let Some(inner) = text.strip_prefix(b"[") {
        return &inner[..before(b']', inner)];
    }
    let colons = text.iter().filter(|&&byte| byte == b':').count();
    match memrchr(b':', text) {
        Some(last) if colons == 1 || has_port && colons != 7 => &text[..last],
        _ => text,
    }
}

/// The attempt that took longest, or else the last; and the first, if there were several.
#[cold]
pub fn backends_of(addresses: &[u8], times: &[u8]) -> (Span, Option<Span>) {
    let (tried, took) = (attempts(addresses), attempts(times));
    let took_ns = |&at: &usize| duration_ns(took[at].of(times), NS_PER_S, false).unwrap_or(0);
    let longest = (0..took.len()).max_by_key(took_ns).filter(|_| took.len() == tried.len());
    (tried[longest.unwrap_or(tried.len() - 1)], (tried.len() > 1).then(|| tried[0]))
}

fn attempts(list: &[u8]) -> Vec<Span> {
    let (mut spans, mut start, mut at) = (Vec::new(), 0, 0);
    while at < list.len() {
        let separators: [&[u8]; 3] = [b", ", b",", b" : "];
        match separators.iter().find(|separator| list[at..].starts_with(separator)) {
            Some(separator) => {
                spans.push(Span { start, end: at });
                at += separator.len();
                start = at;
            }
            None => at += 1,
        }
    }
    spans.push(Span { start, end: list.len() });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_keeps_its_attributes_and_wildcards() {
        let mut shape = Vec::new();
        append_without_values(b"(&(o=*)(cn=a*b*)(age>=7)(x=))", &mut shape);
        assert_eq!(shape, b"(&(o=*)(cn=?*?*)(age>=?)(x=))");
    }

    #[test]
    fn after_a_retry_the_longest_attempt_is_the_back_end() {
        let list = b"a:1, b:2 : c:3";
        let chosen = |times: &[u8]| backends_of(list, times).0.of(list);
        assert_eq!(chosen(b"0.001, 3.000 : 0.002"), b"b:2");
        assert_eq!(chosen(b"0.000, 0.000 : 0.000"), b"c:3");
        assert_eq!(chosen(b"3.000"), b"c:3");
    }
}
