//! Checks an image before it enters a conversation, where one that the API refuses would fail every request.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_protocol::Attachment;
use imagesize::ImageType;

use crate::limits::{MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS};

/// The image under the type that its bytes show, whatever the server called it, or why it cannot be sent.
pub(crate) fn attachment(base64: &str) -> Result<Attachment, String> {
    let data: String = base64.split_ascii_whitespace().collect();
    if data.len() > MAX_IMAGE_BYTES {
        return Err(format!("it is over {MAX_IMAGE_BYTES} bytes in Base64"));
    }
    let bytes = BASE64_STANDARD.decode(&data).map_err(|_| "it is not valid Base64")?;
    let holds = |mark: &[u8]| bytes.windows(mark.len()).rev().any(|window| window == mark);
    let (media_type, is_whole) = match imagesize::image_type(&bytes) {
        Ok(ImageType::Png) => ("image/png", holds(b"IEND")),
        Ok(ImageType::Jpeg) => ("image/jpeg", holds(b"\xFF\xD9")),
        Ok(ImageType::Gif) => ("image/gif", bytes.ends_with(b";")),
        Ok(ImageType::Webp) => {
            ("image/webp", riff_length(&bytes).is_some_and(|length| length <= bytes.len()))
        }
        _ => return Err("it is not a PNG, JPEG, GIF or WebP image".into()),
    };
    let size = imagesize::blob_size(&bytes).ok().filter(|_| is_whole).ok_or("it is damaged")?;
    if ![size.width, size.height].iter().all(|side| (1..=MAX_IMAGE_PIXELS).contains(side)) {
        return Err(format!(
            "it is {} by {} pixels, and a side may have {MAX_IMAGE_PIXELS}",
            size.width, size.height
        ));
    }
    Ok(Attachment { media_type: media_type.into(), data: data.into(), pages: 1 })
}

/// The length that a WebP file's header gives for the whole file.
fn riff_length(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(bytes.get(4..8)?.try_into().ok()?) as usize + 8)
}
