//! The syntax of well-known text, which WKT 1, ESRI's dialect and WKT 2 share: `KEYWORD["name", 1.5, CHILD[...]]`.

/// Real definitions nest fewer than ten levels.
const MAX_DEPTH: usize = 32;

pub struct Node<'a> {
    pub keyword: &'a str,
    /// Its strings without their quotes, numbers and enumerations.
    pub values: Vec<&'a str>,
    pub children: Vec<Node<'a>>,
}

/// Removes a quoted string from the start of `text`. A doubled quote does not end it.
fn take_string<'a>(text: &mut &'a str) -> Option<&'a str> {
    let mut end = 0;
    while text[end..].starts_with('"') {
        end += 2 + text[end + 1..].find('"')?;
    }
    let string = &text[1..end - 1];
    *text = &text[end..];
    Some(string)
}

fn take_word<'a>(text: &mut &'a str) -> &'a str {
    let (word, rest) = text.split_at(text.find(['[', ']', '(', ')', ',']).unwrap_or(text.len()));
    *text = rest;
    word.trim()
}

impl<'a> Node<'a> {
    /// Parses the first node of `text`. ESRI appends a second for a vertical CRS.
    pub fn parse(mut text: &'a str) -> Option<Self> {
        let keyword = take_word(&mut text);
        Self::parse_contents(keyword, &mut text, 0)
    }

    fn parse_contents(keyword: &'a str, text: &mut &'a str, depth: usize) -> Option<Self> {
        let mut node = Self { keyword, values: Vec::new(), children: Vec::new() };
        *text = text.strip_prefix(['[', '(']).filter(|_| depth < MAX_DEPTH)?;
        loop {
            *text = text.trim_start();
            if text.starts_with('"') {
                node.values.push(take_string(text)?);
            } else {
                let word = take_word(text);
                if text.starts_with(['[', '(']) {
                    node.children.push(Self::parse_contents(word, text, depth + 1)?);
                } else {
                    node.values.push(word);
                }
            }
            let (separator, rest) = text.trim_start().split_at_checked(1)?;
            *text = rest;
            match separator {
                "," => {}
                "]" | ")" => return Some(node),
                _ => return None,
            }
        }
    }

    pub fn has_keyword(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(self.keyword))
    }

    pub fn find_child(&self, keywords: &[&str]) -> Option<&Self> {
        self.children.iter().find(|child| child.has_keyword(keywords))
    }

    /// Returns this node or its first descendant with one of `keywords`, depth first.
    pub fn find_descendant(&self, keywords: &[&str]) -> Option<&Self> {
        if self.has_keyword(keywords) {
            return Some(self);
        }
        self.children.iter().find_map(|child| child.find_descendant(keywords))
    }

    pub fn get_name(&self) -> &'a str {
        self.values.first().unwrap_or(&"")
    }

    pub fn get_number(&self, index: usize) -> Option<f64> {
        self.values.get(index)?.parse().ok()
    }

    pub fn get_epsg_code(&self) -> Option<u16> {
        let identifier = self.find_child(&["AUTHORITY", "ID"])?;
        identifier.values.get(1).filter(|_| identifier.get_name().eq_ignore_ascii_case("EPSG"))?.parse().ok()
    }
}
