//! What `export -p` prints.

use bstr::ByteSlice;

use crate::{Target, exports::parse};

pub(super) const EXPORTS: Target = Target {
    name: "exports",
    run: exports,
    seeds: &[
        b"declare -x A=\"b \\\"c\\$\n\"\ndeclare -x B\ndeclare -ax C=([0]=\"d\")\n",
        b"export A='b'\\''c'\ndeclare -x B=$'\\303\\251\\n\\E'\n",
    ],
};

/// Any value comes back from each of Bash's ways to quote it.
fn exports(input: &[u8]) {
    let _ = parse(input);
    let double = input
        .iter()
        .flat_map(|byte| b"\"\\$`".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
    let octal = input.iter().flat_map(|byte| format!("\\{byte:03o}").into_bytes());
    for (open, quoted, close) in [
        ("\"", double.collect(), "\""),
        ("'", input.replace("'", r"'\''"), "'"),
        ("$'", octal.collect(), "'"),
    ] {
        let line = [b"declare -x A=", open.as_bytes(), &quoted, close.as_bytes(), b"\n"].concat();
        assert_eq!(parse(&line), Some(vec![(b"A".to_vec(), input.to_vec())]));
    }
}
