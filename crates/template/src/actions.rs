//! Reads the `{{ }}` actions before the engine does, to refuse what would overflow its stack or
//! memory, and to rewrite what it lacks.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{functions, limits};

const KEYWORDS: [&str; 15] = [
    "and", "block", "break", "continue", "define", "else", "end", "false", "if", "nil", "or",
    "range", "template", "true", "with",
];

/// What the strings of one field add up to.
#[derive(Default)]
pub struct Actions {
    open: Vec<Block>,
    /// Variables and blocks: each holds on to a value.
    holders: usize,
    /// The most operands in one action.
    widest: usize,
    calls_templates: bool,
}

#[derive(Default)]
struct Block {
    /// `else if` and `else with`, each of which nests one level deeper.
    branches: usize,
    /// Those of them that are rewritten as `else` and `with`, and so need an `end` of their own.
    extra_ends: usize,
}

/// One string, ready for the engine.
pub struct Rewritten {
    pub text: String,
    /// Whether it asks to be read as YAML, by starting with an action and using a function such as
    /// `toInt`.
    pub is_typed: bool,
}

impl Actions {
    /// `margin` is how much of an `indent` is only there to line up with the YAML around the
    /// string.
    pub fn rewrite(&mut self, string: &str, margin: usize) -> Result<Rewritten, String> {
        let mut text = String::new();
        let mut is_typed = false;
        let mut rest = string;
        while let Some((before, action)) = rest.split_once("{{") {
            let line = string[..string.len() - action.len()]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            let indentation = line.len() - line.trim_start_matches(' ').len();
            let tokens;
            (tokens, rest) = split_action(action)?;
            let words: Vec<_> = tokens
                .iter()
                .copied()
                .filter(|token| !token.trim().is_empty())
                .collect();
            let words = words.strip_prefix(&["-"]).unwrap_or(&words);
            self.measure(words)?;
            let extra_ends = self.track_blocks(words)?;
            is_typed |= words
                .windows(2)
                .any(|pair| matches!(pair, ["|", "toInt" | "toBool" | "toLiteral"]))
                || words
                    .iter()
                    .any(|word| matches!(*word, "copyConfigMapData" | "copySecretData"));

            text.extend([before, "{{"]);
            for token in &tokens {
                match *token {
                    "autoindent" => text.push_str(&format!("indentPast 0 {indentation}")),
                    "indent" => text.push_str(&format!("indentPast {margin}")),
                    "else" if words.starts_with(&["else", "with"]) => text.push_str("else}}{{"),
                    "end" => text.extend(["end", &"}}{{end".repeat(extra_ends)]),
                    token if token.starts_with(['"', '`']) && token.contains('\\') => {
                        text.push_str(&encoded(token)?)
                    }
                    token => text.push_str(token),
                }
            }
            text.push_str("}}");
            // The engine reads its clock at each call, but seldom in a loop without one.
            if let ["range" | "define" | "block", ..] = words {
                text.push_str(if words.ends_with(&["-"]) {
                    "{{print -}}"
                } else {
                    "{{print}}"
                });
            }
        }
        text.push_str(rest);
        Ok(Rewritten {
            text,
            is_typed: is_typed && string.trim_start().starts_with("{{"),
        })
    }

    /// How many values the template can hold at one time. The engine copies a value wherever it is
    /// used.
    pub fn finish(&self) -> Result<usize, String> {
        if !self.open.is_empty() {
            return Err("an if, with, range or define has no {{ end }}".into());
        }
        let depth = if self.calls_templates {
            limits::ENGINE_CALL_DEPTH
        } else {
            1
        };
        Ok((2 * self.holders + self.widest + 1) * depth)
    }

    fn measure(&mut self, words: &[&str]) -> Result<(), String> {
        if words.first() == Some(&"hub") {
            return Err(
                "a hub template ({{hub ... hub}}) was not resolved; only a hub can resolve it"
                    .into(),
            );
        }
        let (mut parentheses, mut operands) = (0_usize, 0);
        for word in words {
            match *word {
                "(" if parentheses == limits::PARENTHESES => {
                    return Err(format!(
                        "parentheses are nested more than {} deep",
                        limits::PARENTHESES
                    ));
                }
                "(" => parentheses += 1,
                ")" => parentheses = parentheses.saturating_sub(1),
                // `$ = x` declares a variable too.
                "=" | "," => self.holders += 1,
                "template" | "block" => self.calls_templates = true,
                _ if KEYWORDS.contains(word) => {}
                _ if word.starts_with(['$', '.']) => operands += 1,
                _ if word.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                    functions::require(word)?;
                    operands += 1;
                }
                _ => {}
            }
        }
        self.widest = self.widest.max(operands);
        Ok(())
    }

    /// Returns how many more `end`s this action needs.
    fn track_blocks(&mut self, words: &[&str]) -> Result<usize, String> {
        match (words, self.open.last_mut()) {
            (["if" | "with" | "range" | "define" | "block", ..], _) => {
                self.open.push(Block::default())
            }
            (["else", kind @ ("if" | "with"), ..], Some(block)) => {
                block.branches += 1;
                block.extra_ends += usize::from(*kind == "with");
            }
            (["end", ..], _) => {
                return Ok(self
                    .open
                    .pop()
                    .ok_or("an {{ end }} has nothing to end")?
                    .extra_ends);
            }
            _ => return Ok(0),
        }

        self.holders += 1;
        if self
            .open
            .iter()
            .map(|block| 1 + block.branches)
            .sum::<usize>()
            > limits::BLOCKS
        {
            return Err(format!(
                "blocks are nested more than {} deep, counting each else if",
                limits::BLOCKS
            ));
        }
        Ok(0)
    }
}

/// Splits the text after a `{{` into the action's tokens, spaces included, and what follows its
/// `}}`.
fn split_action(mut rest: &str) -> Result<(Vec<&str>, &str), String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix("}}") {
            return Ok((tokens, after));
        }
        let first = rest.chars().next().ok_or("a {{ has no }}")?;
        let after = &rest[first.len_utf8()..];
        let length = match first {
            '"' => closing_quote(after).ok_or("a quoted string has no end")?,
            '`' => after.find('`').ok_or("a raw string has no end")? + 1,
            // The engine and Go disagree on where a character with an escape ends.
            '\'' => {
                let end = after
                    .find('\'')
                    .filter(|end| after[..*end].chars().count() == 1 && !after.starts_with('\\'));
                end.ok_or("text in a template goes in double quotes")? + 1
            }
            '/' if after.starts_with('*') && matches!(tokens[..], [] | ["-", _]) => {
                after[1..].find("*/").ok_or("a comment has no end")? + 3
            }
            // A chain of fields is one operand.
            '$' | '.' | '0'..='9' => after
                .find(|c| !is_word(c) && c != '.')
                .unwrap_or(after.len()),
            _ if is_word(first) => after.find(|c| !is_word(c)).unwrap_or(after.len()),
            _ => 0,
        };
        let token;
        (token, rest) = rest.split_at(first.len_utf8() + length);
        tokens.push(token);
    }
}

/// A string literal in a form without backslashes. The engine misreads several escapes, and does
/// not see the end of `"\\"`, after which it would run text that has not been measured.
fn encoded(literal: &str) -> Result<String, String> {
    let text = match literal.strip_prefix('`') {
        Some(raw) => raw.trim_end_matches('`').to_owned(),
        None => serde_json::from_str(&literal.replace('\t', "\\t"))
            .map_err(|_| r#"a quoted string may use the escapes \", \\, \n, \r, \t and \uXXXX"#)?,
    };
    Ok(format!("(b64dec \"{}\")", BASE64_STANDARD.encode(text)))
}

/// The length of `text` up to and including its first `"` that is not escaped.
fn closing_quote(text: &str) -> Option<usize> {
    let mut escaped = false;
    let end = text.find(|c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    });
    Some(end? + 1)
}
