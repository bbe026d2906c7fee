//! Markdown that opens with a block of YAML, as agent files do.

use serde::de::DeserializeOwned;

/// The most keys and values, and the most text in them, once aliases are written out.
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// A file whose front matter cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FrontMatterError {
    /// It has none, or it never ends.
    #[error("it must open with settings between two lines of `---`")]
    Missing,
    /// The YAML is wrong. The text names the line.
    #[error("{0}")]
    Yaml(String),
}

/// Splits a file into its settings and its body.
pub fn parse_front_matter<T: DeserializeOwned>(text: &str) -> Result<(T, &str), FrontMatterError> {
    let (yaml, body) = split_front_matter(text)?;
    let settings = read_yaml(yaml).map_err(|error| {
        FrontMatterError::Yaml(error.without_snippet().to_string().replace('\n', " "))
    })?;
    Ok((settings, body))
}

/// Reads YAML within limits. The parser's own let a few lines of aliases take hundreds of megabytes.
pub(crate) fn read_yaml<T: DeserializeOwned>(yaml: &str) -> Result<T, serde_saphyr::Error> {
    let budget =
        serde_saphyr::budget! { max_nodes: MAX_NODES, max_total_scalar_bytes: MAX_TEXT_BYTES };
    serde_saphyr::from_str_with_options(yaml, serde_saphyr::options! { budget: budget })
}

/// The YAML and the body. The opening `---` is YAML too, and keeping it keeps line numbers true.
pub(crate) fn split_front_matter(text: &str) -> Result<(&str, &str), FrontMatterError> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line.trim_end(), *end))
    });
    let opening = lines.find(|(_, line, _)| !line.is_empty());
    let closing = opening
        .filter(|(_, line, _)| *line == "---")
        .and_then(|_| lines.find(|(_, line, _)| *line == "---"));
    let (yaml_end, _, body_start) = closing.ok_or(FrontMatterError::Missing)?;
    Ok((&text[..yaml_end], text[body_start..].trim()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode_text;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        name: String,
    }

    #[test]
    fn reads_a_file_as_editors_save_it() {
        let clean = "---\nname: docs\n---\n\nOne\n---\nTwo\n";
        let utf16: Vec<u8> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for bytes in [
            clean.as_bytes(),
            windows.as_bytes(),
            &utf16,
            b"\n--- \nname: docs \n---\t\nOne\n---\nTwo",
        ] {
            let text = decode_text(bytes).unwrap();
            assert_eq!(
                parse_front_matter(&text),
                Ok((Settings { name: "docs".into() }, "One\n---\nTwo"))
            );
        }
    }

    #[test]
    fn aliases_count_as_what_they_stand_for() {
        let read = |value: &str, copies| {
            let text = format!("---\na: &a {value}\nb: [{}]\n---\n", "*a,".repeat(copies));
            parse_front_matter::<serde_json::Value>(&text).is_ok()
        };
        for value in [format!("[{}]", "x,".repeat(1_000)), "x".repeat(100_000)] {
            assert!(read(&value, 5) && !read(&value, 20));
        }
    }

    #[test]
    fn a_mistake_names_its_line_and_key() {
        let error =
            parse_front_matter::<Settings>("---\nname: a\nnmae: b\n---\n").unwrap_err().to_string();
        assert!(error.contains("nmae") && error.contains("line 3"), "{error}");
        for text in ["", "Only a body\n---\n---\n", "---\nname: a\n"] {
            assert_eq!(parse_front_matter::<Settings>(text), Err(FrontMatterError::Missing));
        }
    }
}
