//! Cuts a list response into its items as the bytes arrive, so that memory holds one item and not the list.

/// How deep in brackets the items of `{"items":[{…}]}` start.
const ITEM_DEPTH: usize = 2;

#[derive(Default)]
pub(super) struct Items {
    /// The response less its items.
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    /// Inside the top-level array, of which a list has only `items`.
    in_items: bool,
    in_string: bool,
    escaped: bool,
}

impl Items {
    pub fn feed<E>(
        &mut self,
        chunk: &[u8],
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        // Where the current item's share of this chunk starts.
        let mut start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            let mut outside = !self.in_items;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => {
                    if self.in_items && self.depth == ITEM_DEPTH {
                        start = at;
                    }
                    self.depth += 1;
                    self.in_items |= byte == b'[' && self.depth == ITEM_DEPTH;
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.in_items && self.depth == ITEM_DEPTH {
                        self.item.extend_from_slice(&chunk[start..=at]);
                        each(&self.item)?;
                        self.item.clear();
                    }
                    self.in_items &= self.depth >= ITEM_DEPTH;
                    outside = !self.in_items;
                }
                _ => {}
            }
            if outside {
                self.envelope.push(byte);
            }
        }
        if self.in_items && self.depth > ITEM_DEPTH {
            self.item.extend_from_slice(&chunk[start..]);
        }
        Ok(())
    }

    /// Valid JSON only if the response was whole.
    pub fn envelope(&self) -> &[u8] {
        &self.envelope
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cut(text: &str, size: usize) -> (Vec<Value>, Option<Value>) {
        let (mut items, mut found) = (Items::default(), Vec::new());
        for chunk in text.as_bytes().chunks(size) {
            items
                .feed(chunk, |item| {
                    serde_json::from_slice(item).map(|item| found.push(item))
                })
                .unwrap();
        }
        (found, serde_json::from_slice(items.envelope()).ok())
    }

    #[test]
    fn items_come_out_whole_wherever_the_chunks_end() {
        let items = vec![
            json!({"a": "}]\"\\", "b": [[{}]]}),
            json!({}),
            json!({"é": "[{"}),
        ];
        let list =
            json!({"apiVersion": "v[1", "items": items, "metadata": {"resourceVersion": "7"}});
        for text in [list.to_string(), format!("{list:#}")] {
            for size in 1..=text.len() {
                let envelope =
                    json!({"apiVersion": "v[1", "items": [], "metadata": {"resourceVersion": "7"}});
                assert_eq!(
                    cut(&text, size),
                    (items.clone(), Some(envelope)),
                    "chunks of {size}"
                );
            }
        }
    }

    #[test]
    fn a_list_that_is_cut_short_has_no_envelope() {
        assert_eq!(
            cut(r#"{"metadata":{},"items":[{"a":1},"#, 5),
            (vec![json!({"a": 1})], None)
        );
    }
}
