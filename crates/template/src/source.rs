//! Turns a field into one template that renders to JSON.

use serde_json::Value;

use crate::actions::Actions;
use crate::limits;

/// A field as a template. Each templated string stands between calls that escape what it renders
/// to.
pub struct Source {
    pub text: String,
    /// How large one value may be, so that every copy that the template can hold fits in memory.
    pub largest_value: usize,
    field: String,
    /// The first line of each templated string, with its path.
    strings: Vec<(usize, String)>,
    lines: usize,
    actions: Actions,
}

impl Source {
    pub fn new(field: &str, value: &Value) -> Result<Self, String> {
        let mut source = Self {
            text: String::new(),
            largest_value: 0,
            field: field.to_owned(),
            strings: Vec::new(),
            lines: 1,
            actions: Actions::default(),
        };
        let length = value.to_string().len();
        if length > limits::SOURCE {
            return Err(source.locate(
                0,
                &format!(
                    "a field with templates may hold {} KiB",
                    limits::SOURCE / 1024
                ),
            ));
        }
        source.value(field, value, 1, true)?;
        let copies = source
            .actions
            .finish()
            .map_err(|cause| source.locate(0, &cause))?;
        source.largest_value = limits::MEMORY / copies;
        // Its own literals are values too.
        if source.largest_value < length {
            return Err(source.locate(
                0,
                "the template has too many variables or arguments for its size",
            ));
        }
        Ok(source)
    }

    /// Words a failure at a line of the template, or at line 0 for the whole field.
    pub fn locate(&self, line: usize, cause: &str) -> String {
        let path = self
            .strings
            .iter()
            .rfind(|(first, _)| *first <= line)
            .map_or(&self.field, |(_, path)| path);
        let short = |text: &str| {
            text.chars()
                .take(300)
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        };
        if path.is_empty() {
            short(cause)
        } else {
            short(path) + ": " + &short(cause)
        }
    }

    fn value(
        &mut self,
        path: &str,
        value: &Value,
        depth: usize,
        in_map: bool,
    ) -> Result<(), String> {
        if depth > limits::VALUE_DEPTH {
            return Err(self.locate(
                0,
                &format!(
                    "a field with templates may nest {} deep",
                    limits::VALUE_DEPTH
                ),
            ));
        }
        match value {
            Value::String(text) => self.string(path, text, depth, in_map)?,
            Value::Array(items) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.text.push(',');
                    }
                    self.value(&format!("{path}[{index}]"), item, depth + 1, false)?;
                }
                self.text.push(']');
            }
            Value::Object(map) => {
                self.text.push('{');
                for (index, (key, item)) in map.iter().enumerate() {
                    if index > 0 {
                        self.text.push(',');
                    }
                    self.string(path, key, depth, false)?;
                    self.text.push(':');
                    let path = if path.is_empty() {
                        key.clone()
                    } else {
                        format!("{path}.{key}")
                    };
                    self.value(&path, item, depth + 1, true)?;
                }
                self.text.push('}');
            }
            scalar => self.text.push_str(&scalar.to_string()),
        }
        Ok(())
    }

    fn string(
        &mut self,
        path: &str,
        text: &str,
        depth: usize,
        is_map_value: bool,
    ) -> Result<(), String> {
        if !text.contains("{{") {
            self.text.push_str(&Value::from(text).to_string());
            return Ok(());
        }
        self.lines += 1;
        self.strings
            .push((self.lines, path.chars().take(200).collect()));
        // In YAML, a string of several lines is indented by two for each level, and `indent` is
        // written for that.
        let margin = if text.contains('\n') { 2 * depth } else { 0 };
        let string = self
            .actions
            .rewrite(text, margin)
            .map_err(|cause| self.locate(self.lines, &cause))?;
        let end = if is_map_value && string.is_typed {
            "endYaml"
        } else {
            "endString"
        };
        // A brace at the end would run into the next delimiter.
        let gap = if string.text.ends_with('{') {
            " {{- "
        } else {
            "{{"
        };
        self.text
            .extend(["\n{{beginString}}", &string.text, gap, end, "}}"]);
        self.lines += string.text.matches('\n').count();
        Ok(())
    }
}
