//! Bounding and taming text that came from users.

/// Cuts `text` to about `max_bytes`, marking the cut.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

/// Escapes what a terminal would act on, except line breaks and tabs.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clips_between_characters() {
        assert_eq!(clip("一度だけ", 7), "一度…");
        assert_eq!(clip("once", 4), "once");
    }

    #[test]
    fn escapes_terminal_controls() {
        assert_eq!(printable("a\u{1b}[2J\r\u{9b}\n"), "a\\u{1b}[2J\\r\\u{9b}\n");
    }
}
