//! Small helpers for messages and names.

use std::fmt::Display;

/// `text`, cut to at most `limit` bytes with a visible mark.
pub fn cut(mut text: String, limit: usize) -> String {
    const MARK: &str = " [...]";
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(MARK.len())));
        text.push_str(MARK);
    }
    text
}

/// `text` on one line, with nothing in it that a terminal or a log reader would act on.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, ' '..='~') {
            shown.push(c);
        } else {
            shown.extend(c.escape_debug());
        }
    }
    shown
}

/// The items, joined by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// The first `shown` items, joined by commas, and how many more there are.
pub fn list_some(items: impl ExactSizeIterator<Item = impl Display>, shown: usize) -> String {
    match items.len().saturating_sub(shown) {
        0 => list(items),
        more => format!("{} and {more} more", list(items.take(shown))),
    }
}

/// A short hash for the names of objects that must not be made twice. It is FNV-1a, and so the same
/// in every release.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let bytes = parts.into_iter().flat_map(|part| part.bytes().chain([0]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{:010x}", hash >> 24)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_marked_and_never_splits_a_character() {
        assert_eq!(cut("short".into(), 10), "short");
        assert_eq!(cut("é".repeat(10), 11), "éé [...]");
    }

    #[test]
    fn control_characters_are_spelled_out_and_the_rest_is_left_alone() {
        assert_eq!(
            printable("OLM's \"é\"\n\u{1b}[2J\u{202e}"),
            r#"OLM's "é"\n\u{1b}[2J\u{202e}"#
        );
    }

    #[test]
    fn a_digest_tells_where_the_parts_end() {
        assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
        assert_eq!(digest([]), "cbf29ce484");
    }
}
