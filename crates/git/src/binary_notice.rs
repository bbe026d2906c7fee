//! Checks a patch's claim that a file is binary, which the change's own attributes can make git write.

use fleet_diff::FileDiff;

use crate::blobs::{self, Request};
use crate::content::{self, Kind};
use crate::scratch::Scratch;
use crate::source_code::is_source_code;
use crate::{GitError, LeftOut, Repository, tree};

/// Takes out the files that a patch calls binary, though they are named as source code or are text in `repository`.
pub fn take_withheld_text(
    files: &mut Vec<FileDiff>,
    repository: Option<&Repository>,
) -> Result<Vec<LeftOut>, GitError> {
    let mut is_text: Vec<_> =
        files.iter().map(|file| file.binary && file.paths().any(is_source_code)).collect();
    if let Some(repository) = repository.filter(|_| files.iter().any(|file| file.binary)) {
        let scratch = Scratch::new(repository)?;
        let head = repository.head_or_empty(&scratch)?;
        let (places, requests): (Vec<_>, Vec<_>) = (files.iter().enumerate())
            .filter(|(_, file)| file.binary)
            .flat_map(|(at, file)| versions(file, &head).map(move |request| (at, request)))
            .unzip();
        blobs::each(&scratch, &requests, content::SAMPLE_BYTES, |request, sample| {
            is_text[places[request]] |=
                !sample.is_empty() && content::kind_of(sample, false) != Kind::Data;
            Ok(())
        })?;
    }
    let mut is_text = is_text.into_iter();
    let reason =
        "the patch calls it binary and does not show it; make the patch with `git diff --text`";
    Ok(files
        .extract_if(.., |_| is_text.next() == Some(true))
        .map(|file| LeftOut::missed(&file.path, reason).moved_as(&file))
        .collect())
}

/// The places where a repository may have a version of the file.
fn versions<'a>(file: &'a FileDiff, head: &'a str) -> impl Iterator<Item = Request<'a>> {
    let paths = file.paths().filter(|path| tree::is_safe(path.as_bytes()) && !path.contains('\n'));
    let by_id = file.ids.iter().flatten().map(|id| Request::Abbreviation(id));
    by_id.chain(paths.map(move |path| Request::Path { tree: head, path }))
}
