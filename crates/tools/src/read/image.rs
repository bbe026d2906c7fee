//! Checks that the API will take an image. It is decoded in full, since a sound header can hide a broken body.

use std::error::Error;
use std::io::Cursor;

use zune_jpeg::zune_core::options::DecoderOptions;

use crate::limits::MAX_IMAGE_SIDE;

type Checked<T> = Result<T, Box<dyn Error>>;

/// A kind of image that the API takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Png,
    Jpeg,
    Gif,
    WebP,
}

impl Format {
    /// The format that a lower-case file extension stands for.
    pub(super) fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "png" => Some(Self::Png),
            "jpg" | "jpeg" => Some(Self::Jpeg),
            "gif" => Some(Self::Gif),
            "webp" => Some(Self::WebP),
            _ => None,
        }
    }

    /// Its name for the API.
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::WebP => "image/webp",
        }
    }

    /// The width and height of a sound image in this format, or what is wrong with it.
    pub(super) fn check(self, bytes: &[u8]) -> Checked<(u32, u32)> {
        match Self::from_signature(bytes) {
            Some(found) if found == self => {}
            Some(found) => {
                return Err(format!("it holds {}, so rename it", found.media_type()).into());
            }
            None => return Err("its content is not an image".into()),
        }
        match self {
            Self::Png => check_png(bytes),
            Self::Jpeg => check_jpeg(bytes),
            Self::Gif => check_gif(bytes),
            Self::WebP => check_webp(bytes),
        }
    }

    /// The format that these bytes claim to have.
    pub(super) fn from_signature(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [b'G', b'I', b'F', b'8', ..] => Some(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            _ => None,
        }
    }
}

/// Comes before any decoding, whose memory it bounds.
fn check_size((width, height): (u32, u32)) -> Checked<(u32, u32)> {
    if [width, height].iter().all(|side| (1..=MAX_IMAGE_SIDE).contains(side)) {
        return Ok((width, height));
    }
    Err(format!("it is {width}x{height}, and a side must be 1 to {MAX_IMAGE_SIDE} pixels").into())
}

fn check_png(bytes: &[u8]) -> Checked<(u32, u32)> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    let size = check_size(reader.info().size())?;
    while reader.next_row()?.is_some() {}
    reader.finish()?;
    Ok(size)
}

fn check_jpeg(bytes: &[u8]) -> Checked<(u32, u32)> {
    // Unless it is strict, the decoder fills in what a cut file lacks.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into());
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers()?;
    let info = decoder.info().ok_or("it has no frame")?;
    let size = check_size((info.width.into(), info.height.into()))?;
    decoder.decode()?;
    Ok(size)
}

/// The model sees only the first frame, so the others need only be there.
fn check_gif(bytes: &[u8]) -> Checked<(u32, u32)> {
    let mut options = gif::DecodeOptions::new();
    options.check_frame_consistency(true);
    let mut decoder = options.read_info(bytes)?;
    let size = check_size((decoder.width().into(), decoder.height().into()))?;
    decoder.next_frame_info()?.ok_or("it has no frame")?;
    let mut pixels = vec![0; decoder.buffer_size()];
    decoder.read_into_buffer(&mut pixels)?;
    while decoder.next_frame_info()?.is_some() {}
    Ok(size)
}

fn check_webp(bytes: &[u8]) -> Checked<(u32, u32)> {
    // Only the first frame is decoded, which would not show that an animation is cut short.
    let declared = u32::from_le_bytes(bytes[4..8].try_into()?);
    if bytes.len() - 8 < declared as usize {
        return Err("it is cut short".into());
    }
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes))?;
    let size = check_size(decoder.dimensions())?;
    let mut pixels = vec![0; decoder.output_buffer_size().ok_or("it is too large")?];
    decoder.read_image(&mut pixels)?;
    Ok(size)
}
