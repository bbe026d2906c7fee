//! Images and PDFs, as attachments.
//!
//! An attachment stays in the history, so one that the API refuses would fail every later request. Whatever is
//! in doubt is a failed call instead.

use std::error::Error;
use std::io::Read as _;
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_protocol::{Attachment, ToolOutput};
use parking_lot::Mutex;
use serde_json::json;

use super::image::Format;
use super::pdf::{Excerpt, excerpt};
use crate::FileError;
use crate::blocking::Cancel;
use crate::fingerprint::Fingerprint;
use crate::limits::{MAX_IMAGE_FILE_BYTES, MAX_PDF_FILE_BYTES};
use crate::page::show_path;
use crate::tool::failure;
use crate::workspace::RegularFile;

/// Decoding one file can take a few hundred megabytes, so calls take turns.
static DECODING: Mutex<()> = Mutex::new(());

/// The media type of an image that the API will take, or what is wrong with it. Blocks.
pub fn check_image(bytes: &[u8]) -> Result<&'static str, String> {
    if bytes.len() as u64 > MAX_IMAGE_FILE_BYTES {
        return Err(format!("it is over {MAX_IMAGE_FILE_BYTES} bytes"));
    }
    let format = Format::from_signature(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    let _turn = DECODING.lock();
    format.check(bytes).map_err(|cause| as_clause(&*cause))?;
    Ok(format.media_type())
}

/// Attaches an image.
pub(super) fn read_image(
    file: RegularFile,
    format: Format,
    cancel: &Cancel,
) -> Result<ToolOutput, ToolOutput> {
    let media_type = format.media_type();
    attach(file, media_type, MAX_IMAGE_FILE_BYTES, cancel, |name, bytes| {
        let (width, height) = format.check(&bytes)?;
        let facts = json!({
            "filePath": name,
            "type": media_type,
            "originalSize": bytes.len(),
            "dimensions": {"originalWidth": width, "originalHeight": height},
        });
        let output = ToolOutput::ok(format!("{name}, an image of {width}x{height} pixels."));
        Ok((output.with_data(json!({"type": "image", "file": facts})), bytes, 1))
    })
}

/// Attaches these pages of a PDF.
pub(super) fn read_pdf(
    file: RegularFile,
    asked: RangeInclusive<u32>,
    cancel: &Cancel,
) -> Result<ToolOutput, ToolOutput> {
    attach(file, "application/pdf", MAX_PDF_FILE_BYTES, cancel, |name, bytes| {
        let size = bytes.len();
        let Excerpt { bytes, pages, total } = excerpt(bytes, asked)?;
        let (first, last) = pages.into_inner();
        let facts = json!({"filePath": name, "originalSize": size, "totalPages": total});
        let output = ToolOutput::ok(format!("{name}, pages {first}-{last} of {total}."));
        Ok((output.with_data(json!({"type": "pdf", "file": facts})), bytes, last - first + 1))
    })
}

/// `prepare` turns the file's name and bytes into the output, the bytes to attach and their number of pages.
fn attach(
    file: RegularFile,
    media_type: &str,
    limit: u64,
    cancel: &Cancel,
    prepare: impl FnOnce(&str, Vec<u8>) -> Result<(ToolOutput, Vec<u8>, u32), Box<dyn Error>>,
) -> Result<ToolOutput, ToolOutput> {
    let name = show_path(&file.path);
    if file.size > limit {
        return Err(FileError::TooLarge { path: name, limit }.into());
    }
    let failed = |error| FileError::from_io(&file.path, &error);
    let _turn = DECODING.lock();
    cancel.check().map_err(failed)?;
    let mut bytes = Vec::with_capacity(file.size as usize);
    file.handle.take(file.size).read_to_end(&mut bytes).map_err(failed)?;
    let fingerprint = Fingerprint::of(&bytes);
    let (mut output, bytes, pages) = prepare(&name, bytes).map_err(|cause| {
        failure(&format!("{name} cannot be shown as {media_type}: {}.", as_clause(&*cause)))
    })?;
    let data = BASE64_STANDARD.encode(bytes).into();
    output.attachments.push(Attachment { media_type: media_type.to_owned(), data, pages });
    Ok(fingerprint.record(&file.path, output))
}

/// A decoder's message, on one line and with no full stop.
fn as_clause(cause: &dyn Error) -> String {
    cause.to_string().replace('\n', " ").trim_end_matches([' ', '.']).to_owned()
}
