//! Lays the sections out for a terminal or for Markdown.

use plangate_api::text::{list, printable};

use super::sections::sections;
use crate::compare::Comparison;

/// In either, nothing from a bundle or a cluster can start a line or move the cursor.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Text,
    /// For a pull request. All of a bundle's text is in code spans, so it cannot make a link, an
    /// image or a mention.
    Markdown,
}

impl Layout {
    /// For text that is not ours.
    pub fn quote(self, text: &str) -> String {
        match self {
            Self::Text => printable(text),
            Self::Markdown => code_span(text),
        }
    }

    pub fn heading(self, title: &str) -> String {
        match self {
            Self::Text => self.paragraph(title),
            Self::Markdown => self.paragraph(&format!("### {title}")),
        }
    }

    pub fn paragraph(self, line: &str) -> String {
        match self {
            Self::Text => format!("{line}\n"),
            Self::Markdown => format!("{line}\n\n"),
        }
    }

    /// Empty if there are no lines. It quotes them.
    pub fn section(self, title: &str, lines: &[String]) -> String {
        if lines.is_empty() {
            return String::new();
        }
        let (mut text, bullet) = match self {
            Self::Text => (format!("\n{title}\n"), "  "),
            Self::Markdown => (format!("\n#### {title}\n\n"), "- "),
        };
        for line in lines {
            text += &format!("{bullet}{}\n", self.quote(line));
        }
        text
    }
}

impl Comparison {
    pub fn to_text(&self) -> String {
        self.lay_out(Layout::Text)
    }

    pub fn to_markdown(&self) -> String {
        self.lay_out(Layout::Markdown)
    }

    fn lay_out(&self, layout: Layout) -> String {
        self.heading(layout) + &self.classes() + &self.changes(layout)
    }

    pub fn heading(&self, layout: Layout) -> String {
        let arrow = if layout == Layout::Text { "->" } else { "to" };
        let (from, to) = (layout.quote(&self.from), layout.quote(&self.to));
        layout.heading(&format!("{from} {arrow} {to}"))
    }

    pub fn classes(&self) -> String {
        if self.review.is_empty() {
            return "Review classes: none\n".into();
        }
        format!("Review classes: {}\n", list(&self.review))
    }

    pub fn changes(&self, layout: Layout) -> String {
        let mut text = String::new();
        for (section, lines) in sections(self) {
            text += &layout.section(section.title(), &lines);
        }
        if text.is_empty() {
            text += "\nNothing that is compared has changed.\n";
        }
        text
    }
}

/// A backtick would end the span, so it is spelled out like a control character. An empty span
/// would not be one.
fn code_span(text: &str) -> String {
    let text = printable(text).replace('`', "\\u{60}");
    format!("`{}`", if text.is_empty() { " " } else { &text })
}
