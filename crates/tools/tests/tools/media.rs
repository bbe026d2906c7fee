//! Read of images and PDFs.

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use fleet_protocol::ToolStatus;
use fleet_tools::limits::{MAX_IMAGE_FILE_BYTES, MAX_PDF_BYTES};
use lopdf::{Document, EncryptionState, EncryptionVersion, Object, Stream, dictionary};
use serde_json::{Value, json};

use crate::fixture::Fixture;

const FORMATS: [&str; 4] = ["png", "jpeg", "gif", "webp"];
const HEIGHT: u16 = 16;

fn image(format: &str, width: u16) -> Vec<u8> {
    let count = u32::from(width) * u32::from(HEIGHT);
    let pixels: Vec<_> = (0..count).map(|n| (n.wrapping_mul(n) / 7) as u8).collect();
    let mut bytes = Vec::new();
    match format {
        "png" => png::Encoder::new(&mut bytes, width.into(), HEIGHT.into())
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels))
            .expect("a PNG"),
        "jpeg" => jpeg_encoder::Encoder::new(&mut bytes, 90)
            .encode(&pixels, width, HEIGHT, jpeg_encoder::ColorType::Luma)
            .expect("a JPEG"),
        "gif" => gif::Encoder::new(&mut bytes, width, HEIGHT, &[0; 768])
            .and_then(|mut encoder| {
                encoder.write_frame(&gif::Frame::from_indexed_pixels(width, HEIGHT, pixels, None))
            })
            .expect("a GIF"),
        _ => image_webp::WebPEncoder::new(&mut bytes)
            .encode(&pixels, width.into(), HEIGHT.into(), image_webp::ColorType::L8)
            .expect("a WebP"),
    }
    bytes
}

/// Each page draws its number and `padding` spaces, and inherits its size.
fn document(pages: u32, padding: usize) -> Document {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let mut kids: Vec<Object> = Vec::new();
    for number in 1..=pages {
        let content = format!("BT (page {number}.) Tj ET{}", " ".repeat(padding));
        let content = document.add_object(Stream::new(dictionary! {}, content.into()));
        let page = dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content};
        kids.push(document.add_object(page).into());
    }
    let size: Vec<Object> = [0, 0, 300, 400].map(Object::from).into();
    let node =
        dictionary! {"Type" => "Pages", "Count" => pages, "Kids" => kids, "MediaBox" => size};
    document.objects.insert(tree, node.into());
    let root = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    document.trailer.set("Root", root);
    document.trailer.set("ID", vec![Object::string_literal("id"); 2]);
    document
}

fn saved(mut document: Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).expect("a PDF");
    bytes
}

fn encrypted(user_password: &str) -> Vec<u8> {
    let mut document = document(1, 0);
    let version = EncryptionVersion::V2 {
        document: &document,
        owner_password: "owner",
        user_password,
        key_length: 128,
        permissions: lopdf::Permissions::all(),
    };
    let state = EncryptionState::try_from(version).expect("a key");
    document.encrypt(&state).expect("encryption");
    saved(document)
}

/// The media type, bytes and pages of the call's one attachment.
async fn attached(fixture: &Fixture, input: Value) -> (String, Vec<u8>, u32) {
    let output = fixture.run("Read", input).await;
    let [attachment] = output.attachments.as_slice() else { panic!("{}", output.text) };
    let bytes = BASE64_STANDARD.decode(&*attachment.data).expect("Base64");
    (attachment.media_type.clone(), bytes, attachment.pages)
}

async fn assert_refused(name: &str, bytes: &[u8], pages: Option<&str>, cause: &str) {
    let fixture = Fixture::new(&[]);
    fixture.write(name, bytes);
    let output = fixture.run("Read", json!({"file_path": name, "pages": pages})).await;
    assert_eq!(
        (output.status, output.attachments.len()),
        (ToolStatus::Failed, 0),
        "{name}: {cause}"
    );
    assert!(output.text.contains(cause), "{}", output.text);
}

#[tokio::test]
async fn images_are_attached_as_they_are() {
    let fixture = Fixture::new(&[]);
    for format in FORMATS {
        let (name, bytes) = (format!("a.{}", format.to_uppercase()), image(format, 8_000));
        fixture.write(&name, &bytes);
        assert!(
            attached(&fixture, json!({"file_path": name})).await
                == (format!("image/{format}"), bytes, 1)
        );
    }
}

#[tokio::test]
async fn an_image_that_the_api_would_refuse_is_an_error() {
    for format in FORMATS {
        let (name, bytes) = (format!("a.{format}"), image(format, 200));
        assert_refused(&name, &bytes[..bytes.len() * 2 / 3], None, "cannot be shown").await;
        assert_refused(&name, &image(format, 8_001), None, "8001x16").await;
        assert_refused(&name, b"", None, "not an image").await;
        assert_refused(&name, &bytes, Some("1"), "only for PDFs").await;
    }
    let mut animation = image("gif", 200);
    animation.pop();
    animation.extend(b",\0\0");
    assert_refused("a.gif", &animation, None, "cannot be shown").await;
    assert_refused("a.jpg", &image("png", 9), None, "holds image/png").await;
    let mut bytes = image("png", 200);
    bytes[100] ^= 1;
    assert_refused("a.png", &bytes, None, "cannot be shown").await;
    bytes.resize(MAX_IMAGE_FILE_BYTES as usize + 1, 0);
    assert_refused("a.png", &bytes, None, "larger than").await;
}

#[tokio::test]
async fn a_short_pdf_is_attached_as_it_is() {
    let (fixture, bytes) = (Fixture::new(&[]), saved(document(20, 0)));
    fixture.write("a.pdf", &bytes);
    assert!(
        attached(&fixture, json!({"file_path": "a.pdf"})).await
            == ("application/pdf".into(), bytes, 20)
    );
}

#[tokio::test]
async fn pages_become_a_pdf_of_their_own() {
    let fixture = Fixture::new(&[]);
    fixture.write("a.pdf", saved(document(30, 0)));
    for (pages, numbers) in [("3", 3..=3), ("1-5", 1..=5), ("28 - 40", 28..=30), ("11-", 11..=30)] {
        let (_, bytes, count) =
            attached(&fixture, json!({"file_path": "a.pdf", "pages": pages})).await;
        let excerpt = Document::load_mem(&bytes).unwrap();
        let counts =
            [count as usize, excerpt.page_iter().count(), bytes.find_iter("(page ").count()];
        assert_eq!(counts, [numbers.clone().count(); 3]);
        for (page, number) in excerpt.page_iter().zip(numbers) {
            assert!(excerpt.get_dictionary(page).unwrap().has(b"MediaBox"));
            let content = excerpt.get_object(excerpt.get_page_contents(page)[0]).unwrap();
            assert!(content.as_stream().unwrap().content.contains_str(format!("page {number}.")));
        }
    }
}

#[tokio::test]
async fn a_pdf_that_the_api_would_refuse_is_an_error() {
    let (long, heavy) = (saved(document(21, 0)), saved(document(2, MAX_PDF_BYTES / 2)));
    for (bytes, pages, cause) in [
        (long.as_slice(), None, "21 pages, and at most 20"),
        (&long, Some("1-21"), "at most 20"),
        (&long, Some("22"), "it has 21 pages"),
        (&long, Some("0"), "`pages`"),
        (&long, Some("5-3"), "`pages`"),
        (&long, Some("1,2"), "`pages`"),
        (&long[..long.len() / 2], Some("1"), "cannot be shown"),
        (b"<html>", None, "not a PDF"),
        (&saved(document(0, 0)), None, "0 pages"),
        (&encrypted(""), None, "encrypted"),
        (&encrypted("user"), None, "encrypted"),
        (&heavy, None, "fewer"),
    ] {
        assert_refused("a.pdf", bytes, pages, cause).await;
    }
    let fixture = Fixture::new(&[]);
    fixture.write("a.pdf", heavy);
    assert_eq!(attached(&fixture, json!({"file_path": "a.pdf", "pages": "2"})).await.2, 1);
}
