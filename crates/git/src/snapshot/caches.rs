//! Untracked files and folders that are never read.

use std::path::Path;

use crate::tree;

const CREDENTIAL_NAMES: &[&str] = &[
    ".env",
    ".envrc",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_ecdsa_sk",
    "id_ed25519_sk",
];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p12", "pfx", "ppk", "jks", "keystore"];

/// Endings that make `.env.*` a template or a program.
const HARMLESS_ENV_EXTENSIONS: &[&str] = &[
    "example", "sample", "template", "dist", "defaults", "js", "cjs", "mjs", "ts", "py", "rb",
    "php",
];

const SUSPECT_PARTS: &[&str] = &[
    "secret",
    "credential",
    "password",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    ".npmrc",
    ".htpasswd",
    ".tfvars",
    ".tfstate",
    "kubeconfig",
    ".ssh/",
    ".aws/",
    ".gnupg/",
];

const CACHE_NAMES: &[&str] = &[
    "node_modules",
    "bower_components",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    ".cache",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".gradle",
    ".terraform",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".direnv",
];

/// Files with which tools mark their own folders.
const CACHE_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether the name leaves no doubt that the file is a credential.
pub(super) fn is_credential(path: &[u8]) -> bool {
    let name = tree::label(tree::file_name(path)).to_ascii_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    CREDENTIAL_NAMES.contains(&name.as_str())
        || KEY_EXTENSIONS.contains(&extension)
        || (name.starts_with(".env.") && !HARMLESS_ENV_EXTENSIONS.contains(&extension))
}

/// The looser test, for a file that its author has also chosen to ignore.
pub(super) fn may_be_credential(path: &[u8]) -> bool {
    let lowercase = tree::label(path).to_ascii_lowercase();
    is_credential(path)
        || tree::file_name(lowercase.as_bytes()).starts_with(b".env")
        || lowercase.ends_with(".env")
        || SUSPECT_PARTS.iter().any(|part| lowercase.contains(part))
}

/// Whether a tool, not a person, filled this folder.
pub(super) fn is_cache(folder: &Path) -> bool {
    CACHE_NAMES.iter().any(|name| folder.ends_with(name))
        || CACHE_MARKERS.iter().any(|marker| folder.join(marker).is_file())
}
