//! Which untracked files may hold secrets, by their names. Such a file is never read.

use crate::source_code::is_source_code;
use crate::tree;

const NAMES: &str = "\
    .dockercfg .envrc .git-credentials .htpasswd .my.cnf .netrc .npmrc .pgpass .pypirc .s3cfg _netrc \
    id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk id_rsa";
const KEY_EXTENSIONS: &str = "jks kdbx key keystore p12 p8 pem pfx ppk";

/// These count anywhere after a dot, as in `prod.env`, `.env.local` and `terraform.tfstate.backup`.
const SECRET_EXTENSIONS: &str = "env tfstate tfvars";
const SECRET_FOLDERS: &str = ".aws .azure .docker .gnupg .kube .secrets .ssh credentials secrets";
const SECRET_WORDS: &str =
    "apikey credential credentials creds kubeconfig passwd password passwords secret secrets token";
const TEMPLATE_OR_PROSE_EXTENSIONS: &str = "adoc defaults dist example md rst sample template";

const PRIVATE_PARTS: &str = "config credential passw private secret setting token";

/// A file of SQL that is kept out of git is usually a dump.
const PRIVATE_WORDS: &str = "auth cfg conf creds env environment local sql";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic())
}

/// Whether a file that no rule ignores is named like a credential. Source code never is.
pub(super) fn is_credential(path: &[u8]) -> bool {
    let path = tree::label(path).to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let extensions = || name.split('.').skip(1);
    let is_harmless = is_source_code(name)
        || extensions().last().is_some_and(|last| is_in(TEMPLATE_OR_PROSE_EXTENSIONS, last))
        || folders == ".github/workflows";
    !is_harmless
        && (is_in(NAMES, name)
            || extensions().last().is_some_and(|last| is_in(KEY_EXTENSIONS, last))
            || extensions().any(|extension| is_in(SECRET_EXTENSIONS, extension))
            || folders.split('/').any(|folder| is_in(SECRET_FOLDERS, folder))
            || words(name).any(|word| is_in(SECRET_WORDS, word))
            || (name.ends_with(".json") && name.replace(['-', '_'], "").contains("serviceaccount")))
}

/// Whether a file may be read though its author ignores it: source code, with no hint of secrets or local settings.
pub(super) fn is_plain_source(path: &[u8]) -> bool {
    let path = tree::label(path).to_ascii_lowercase();
    let is_private =
        |word: &str| is_in(PRIVATE_WORDS, word) || word.ends_with("key") || word.ends_with("keys");
    is_source_code(&path)
        && !PRIVATE_PARTS.split(' ').any(|part| path.contains(part))
        && !path.split('/').any(|folder| is_in(SECRET_FOLDERS, folder))
        && !words(&path).any(is_private)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_the_code_that_handles_them() {
        let credentials = ".aws/credentials .npmrc credentials.json prod.env .env.local secrets.yml \
            terraform.tfvars a.tfstate.backup token.txt gcp/Service-Account.json .kube/config tls.key";
        for path in credentials.split(' ') {
            assert!(is_credential(path.as_bytes()), "{path}");
        }
        let others = "secrets.py token.rs .env.example docs/secrets.md package.json tokenizer.json \
            secrets/mod.rs env.yml .github/workflows/secret-scan.yml";
        for path in others.split(' ') {
            assert!(!is_credential(path.as_bytes()), "{path}");
        }
    }

    #[test]
    fn an_ignored_file_is_read_only_if_it_is_plain_source() {
        for path in ["risky.py", "lib/locale.js", "Run.SH"] {
            assert!(is_plain_source(path.as_bytes()), "{path}");
        }
        let private = "notes.txt config/local.yaml local_settings.py wp-config.php apiKeys.js \
            env.sh secrets.py dump.sql py";
        for path in private.split(' ') {
            assert!(!is_plain_source(path.as_bytes()), "{path}");
        }
    }
}
