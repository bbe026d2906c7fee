//! Checks that the API will take a PDF, and cuts it down to the pages asked for.

use std::error::Error;
use std::iter::successors;
use std::ops::RangeInclusive;

use lopdf::{Dictionary, Document, LoadOptions, Object, ObjectId, dictionary};

use crate::limits::{MAX_PDF_BYTES, MAX_PDF_PAGES, MAX_PDF_STREAM_BYTES};
use crate::page::counted;

/// What a page takes from the nodes above it unless it has its own.
const INHERITED: [&str; 4] = ["Resources", "MediaBox", "CropBox", "Rotate"];
/// Ends the climb in a page tree that loops.
const MAX_TREE_DEPTH: usize = 256;
const ENCRYPTED: &str = "it is encrypted";

/// A PDF to send.
pub(super) struct Excerpt {
    /// The PDF.
    pub(super) bytes: Vec<u8>,
    /// The pages of the file that it holds, from 1.
    pub(super) pages: RangeInclusive<u32>,
    /// How many pages the file has.
    pub(super) total: u32,
}

/// Reads `3`, `1-5` or `4-`.
pub(super) fn parse_pages(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = if last.trim().is_empty() { u32::MAX } else { last.trim().parse().ok()? };
    (1 <= first && first <= last).then_some(first..=last)
}

/// These pages of a PDF, as far as it has them, or why they cannot be sent.
pub(super) fn excerpt(
    bytes: Vec<u8>,
    asked: RangeInclusive<u32>,
) -> Result<Excerpt, Box<dyn Error>> {
    let document = load(&bytes)?;
    let ids: Vec<_> = document.page_iter().collect();
    let total = ids.len() as u32;
    let (first, last) = (*asked.start(), total.min(*asked.end()));
    if first > last {
        return Err(format!("it has {}", counted(ids.len(), "page")).into());
    }
    if last - first >= MAX_PDF_PAGES {
        return Err(format!(
            "it has {total} pages, and at most {MAX_PDF_PAGES} can be read at once. Set `pages`, such as {first}-{}",
            first + MAX_PDF_PAGES - 1
        )
        .into());
    }
    let kept = &ids[first as usize - 1..last as usize];
    for content in kept.iter().flat_map(|page| document.get_page_contents(*page)) {
        document.get_object(content).map_err(|_| "a page's content is missing or damaged")?;
    }
    // A file that had to be repaired, or has a preamble, is written anew: the API may not be as forgiving.
    let is_sound = bytes.starts_with(b"%PDF-") && document.xref_recovery.is_none();
    let bytes =
        if is_sound && kept.len() == ids.len() { bytes } else { keep(document, kept, &ids)? };
    if bytes.len() > MAX_PDF_BYTES {
        return Err(format!(
            "pages {first}-{last} take {} bytes, and at most {MAX_PDF_BYTES} can be read at once. Set `pages` to fewer",
            bytes.len()
        )
        .into());
    }
    Ok(Excerpt { bytes, pages: first..=last, total })
}

fn load(bytes: &[u8]) -> Result<Document, String> {
    let options = LoadOptions::with_max_decompressed_size(MAX_PDF_STREAM_BYTES);
    match Document::load_mem_with_options(bytes, options) {
        Ok(document) if document.was_encrypted() || document.trailer.has(b"Encrypt") => {
            Err(ENCRYPTED.into())
        }
        Ok(document) => Ok(document),
        Err(lopdf::Error::Decryption(_) | lopdf::Error::InvalidPassword) => Err(ENCRYPTED.into()),
        Err(error) => Err(format!("it is damaged or not a PDF ({error})")),
    }
}

/// A PDF of the `kept` pages and what they use.
fn keep(
    mut document: Document,
    kept: &[ObjectId],
    all: &[ObjectId],
) -> Result<Vec<u8>, Box<dyn Error>> {
    let pages = kept.iter().map(|id| standalone(&document, *id)).collect::<Result<Vec<_>, _>>()?;
    // Links and form fields point at other pages, which would otherwise come along.
    for id in all {
        document.objects.insert(*id, Object::Null);
    }
    let tree = document.new_object_id();
    for (id, mut page) in kept.iter().zip(pages) {
        page.set("Parent", tree);
        document.objects.insert(*id, page.into());
    }
    let kids: Vec<Object> = kept.iter().map(|id| (*id).into()).collect();
    let node = dictionary! {"Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids};
    document.objects.insert(tree, node.into());
    let mut catalog = dictionary! {"Type" => "Catalog", "Pages" => tree};
    // These say which layers show and how filled-in fields look.
    for key in ["OCProperties", "AcroForm"] {
        if let Ok(value) = document.catalog()?.get(key.as_bytes()) {
            catalog.set(key, value.clone());
        }
    }
    document.trailer = dictionary! {"Root" => document.add_object(catalog)};
    document.prune_objects();
    let mut bytes = Vec::new();
    document.save_to(&mut bytes)?;
    Ok(bytes)
}

/// A page with what it inherits written into it.
fn standalone(document: &Document, id: ObjectId) -> lopdf::Result<Dictionary> {
    let original = document.get_dictionary(id)?;
    let mut page = original.clone();
    for key in INHERITED {
        let nodes =
            successors(Some(original), |node| document.get_dict_in_dict(node, b"Parent").ok());
        if let Some(value) =
            nodes.take(MAX_TREE_DEPTH).find_map(|node| node.get(key.as_bytes()).ok())
        {
            page.set(key, value.clone());
        }
    }
    Ok(page)
}
