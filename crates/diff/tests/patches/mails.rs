//! Patches that a mail program has encoded.

use fleet_diff::{PatchError, parse_patch};

const CLEAN: &str = "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n \n-a = 1\r\n+é == 2\n z\n";
const QUOTED: &str =
    "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n=20\n-a =3D 1=0D\n+=C3=A9 =3D=\n=3D 2\n z\n";
const BASE64: &str = "LS0tIGEveAorKysgYi94CkBAIC0xLDMgKzEsMyBAQAogCi1hID0gMQ0KK8OpID09IDIKIHoK";

fn part(encoding: &str, body: &str) -> String {
    format!("Content-Transfer-Encoding: {encoding}\n\n{body}\n")
}

fn forwarded(mail: &str) -> String {
    format!("Content-Type: message/rfc822\n\n{mail}")
}

#[test]
fn each_is_read_as_the_clean_patch() {
    let (quoted, base64) = (part("Quoted-Printable", QUOTED), part("base64", BASE64));
    let attached = format!(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee this.\n--b\nContent-Type: text/html\n{quoted}--b\n{base64}--b--\n"
    );
    let clean = parse_patch(CLEAN.as_bytes()).unwrap();
    for mail in [&quoted, &base64, &attached, &forwarded(&attached)] {
        for saved in [mail.clone(), mail.replace('\n', "\r\n")] {
            assert_eq!(parse_patch(saved.as_bytes()).as_ref(), Ok(&clean), "{saved}");
        }
    }
    let message = |words| format!("From here on\nit is warm.\n---\n{words}");
    let mails = [part("quoted-printable", &message(QUOTED)), part("8bit", &message(CLEAN)), base64];
    let mailbox = mails.map(|mail| format!("From 12ab Mon Sep 17 00:00:00 2001\n{mail}")).concat();
    assert_eq!(parse_patch(mailbox.as_bytes()), Ok([&clean[..]; 3].concat()));
}

#[test]
fn one_that_is_damaged_or_nested_without_end_is_refused() {
    let nested = |wrap: &dyn Fn(usize) -> String| {
        String::from_iter((0..2_000).map(wrap)) + &part("base64", BASE64)
    };
    let in_parts = nested(&|level| {
        format!("Content-Type: multipart/mixed; boundary={level}x\n\n--{level}x\n")
    });
    for mail in [part("base64", "?"), nested(&|_| forwarded("")), in_parts] {
        assert!(matches!(parse_patch(mail.as_bytes()), Err(PatchError::BadMail(_))), "{mail:.100}");
    }
}
