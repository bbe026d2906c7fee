//! Patches in mails whose text is encoded for the way.

use bstr::ByteSlice;
use mailparse::{MailHeaderMap, MailParseError, parse_mail};

use crate::PatchError;

/// How often a mail may have been forwarded as an attachment.
const MAX_MAIL_DEPTH: usize = 8;

const ENCODING: &str = "content-transfer-encoding";

/// The text of every part of every mail, if any part is encoded.
pub(crate) fn decoded(text: &str) -> Result<Option<String>, PatchError> {
    let names_encoding = |line: &str| {
        line.split_once(':').is_some_and(|(name, value)| {
            name.eq_ignore_ascii_case(ENCODING)
                && ["quoted-printable", "base64"]
                    .iter()
                    .any(|it| value.trim().eq_ignore_ascii_case(it))
        })
    };
    if !(text.starts_with("From ") || is_header(text)) || !text.lines().any(names_encoding) {
        return Ok(None);
    }
    let mut bodies = Vec::new();
    for mail in mails(text) {
        add_bodies(mail.as_bytes(), 0, &mut bodies)
            .map_err(|it| PatchError::BadMail(it.to_string()))?;
    }
    Ok(Some(bodies.to_str_lossy().into_owned()))
}

fn is_header(text: &str) -> bool {
    text.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '-').starts_with(": ")
}

/// In a mailbox, each mail follows a line that starts with `From `. Git leaves such a line in a message as it is.
fn mails(text: &str) -> impl Iterator<Item = &str> {
    let is_start =
        |at: &usize| text[*at..].split_once('\n').is_some_and(|(_, next)| is_header(next));
    let later = text.match_indices("\nFrom ").map(|(at, _)| at + 1).filter(is_start);
    let mut start = 0;
    later.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

fn add_bodies(mail: &[u8], depth: usize, bodies: &mut Vec<u8>) -> Result<(), MailParseError> {
    if depth > MAX_MAIL_DEPTH {
        return Err(MailParseError::Generic("it was forwarded too often"));
    }
    for part in parse_mail(mail)?.parts().filter(|part| part.subparts.is_empty()) {
        let mut body = part.get_body_raw()?;
        // Its decoder ends every line as mail does.
        if part
            .headers
            .get_first_value(ENCODING)
            .is_some_and(|it| it.trim().eq_ignore_ascii_case("quoted-printable"))
        {
            body = body.replace("\r\n", "\n");
        }
        match part.ctype.mimetype.as_str() {
            "message/rfc822" => add_bodies(&body, depth + 1, bodies)?,
            "text/html" => {}
            _ => bodies.extend([&body[..], b"\n"].concat()),
        }
    }
    Ok(())
}
