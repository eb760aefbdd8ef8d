//! Matches a schema's `pattern` as Kubernetes does, or not at all.
//!
//! Kubernetes uses Go's regular expressions. The regex crate reads nearly the same language, and
//! gives the same answers on ASCII text. Other patterns and other text are let through.

use std::sync::Arc;

use jsonschema::{Keyword, ValidationError};
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassSetItem};
use serde_json::Value;

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn new(pattern: &str) -> Option<Self> {
        // Within brackets, Rust reads these as set operations or literals, and Go as ranges.
        let is_ambiguous = ["&&", "--", "~~", "[]-", "[^]-"]
            .iter()
            .any(|s| pattern.contains(s));
        if is_ambiguous || pattern.len() > MAX_PATTERN_BYTES {
            return None;
        }
        ast::visit(
            &ast::parse::Parser::new().parse(pattern).ok()?,
            SameInGo { pattern },
        )
        .ok()?;
        let regex = RegexBuilder::new(pattern)
            .unicode(false)
            .size_limit(MAX_COMPILED_BYTES)
            .dfa_size_limit(MAX_COMPILED_BYTES)
            .build();
        Some(Self(Arc::new(regex.ok()?)))
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn is_valid(&self, value: &'i Value) -> bool {
        match value.as_str() {
            // Rust's `\s` has the vertical tab, and Go's does not.
            Some(text) if text.is_ascii() && !text.contains('\x0b') => {
                self.0.is_match(text.as_bytes())
            }
            _ => true,
        }
    }

    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        Err(ValidationError::custom(format!(
            "value does not match {}",
            self.0
        )))
    }
}

/// Fails on syntax that means something to Rust, and is plain characters to Go.
struct SameInGo<'a> {
    pattern: &'a str,
}

impl ast::Visitor for SameInGo<'_> {
    type Output = ();
    type Err = ();

    fn finish(self) -> Result<(), ()> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
        use AssertionKind::*;
        let is_same = match node {
            // Not `\<` or `\b{start}`.
            Ast::Assertion(assertion) => matches!(
                assertion.kind,
                StartLine | EndLine | StartText | EndText | WordBoundary | NotWordBoundary
            ),
            // Not `{1, 2}`.
            Ast::Repetition(repetition) => {
                let span = repetition.op.span;
                !self.pattern[span.start.offset..span.end.offset].contains(char::is_whitespace)
            }
            _ => true,
        };
        if is_same { Ok(()) } else { Err(()) }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
        // Not `[a[b]]`.
        if matches!(item, ClassSetItem::Bracketed(_)) {
            Err(())
        } else {
            Ok(())
        }
    }
}
