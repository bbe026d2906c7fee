//! Reads what `export -p` prints. Asking `env` instead would cost each command another process.

use bstr::ByteSlice;

/// Each variable that a program would get, with its value. `None` if the quoting is not understood.
pub(crate) fn parse(mut text: &[u8]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut variables = Vec::new();
    while !text.is_empty() {
        let line = unquote_line(&mut text)?;
        // Without a value it is only marked for export.
        let Some((head, value)) = line.split_once_str(b"=") else { continue };
        let mut words = head.rsplit_str(b" ");
        let name = words.next()?;
        if !words.any(|word| word.starts_with(b"-") && word.find_byteset(b"aA").is_some()) {
            variables.push((name.to_vec(), value.to_vec()));
        }
    }
    Some(variables)
}

/// Takes all up to the first line break that is not quoted.
fn unquote_line(text: &mut &[u8]) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    loop {
        match next(text)? {
            b'\n' => return Some(line),
            b'\\' => line.push(next(text)?),
            b'\'' => unquote(text, b'\'', |_| Some(b'\\'), &mut line)?,
            b'"' => unquote(text, b'"', escaped_in_double_quotes, &mut line)?,
            b'$' if text.starts_with(b"'") => {
                next(text)?;
                unquote(text, b'\'', escaped_as_in_c, &mut line)?;
            }
            byte => line.push(byte),
        }
    }
}

fn unquote(
    text: &mut &[u8],
    end: u8,
    escaped: fn(&mut &[u8]) -> Option<u8>,
    line: &mut Vec<u8>,
) -> Option<()> {
    loop {
        match next(text)? {
            byte if byte == end => return Some(()),
            b'\\' => line.push(escaped(text)?),
            byte => line.push(byte),
        }
    }
}

fn escaped_in_double_quotes(text: &mut &[u8]) -> Option<u8> {
    if b"\"\\$`".contains(text.first()?) { next(text) } else { Some(b'\\') }
}

fn escaped_as_in_c(text: &mut &[u8]) -> Option<u8> {
    if text.first()?.is_ascii_digit() {
        return u8::from_str_radix(text.split_off(..3)?.to_str().ok()?, 8).ok();
    }
    let place = b"abeEfnrtv\\'\"".find_byte(next(text)?)?;
    Some(b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\""[place])
}

fn next(text: &mut &[u8]) -> Option<u8> {
    text.split_off_first().copied()
}
