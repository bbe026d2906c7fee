//! The walk over a whole patch, which gives each line to the reader that claims it.

use crate::cursor::Cursor;
use crate::prose::Place;
use crate::{Change, FileDiff, Flaw, PatchError, announcement, git_section, notice, plain_section};

pub(crate) fn read(mut cursor: Cursor) -> Result<Vec<FileDiff>, PatchError> {
    if cursor.is_spent() {
        return Ok(Vec::new());
    }
    let made_by_git = cursor.has_ahead(git_section::START);
    let mut files = Files::default();
    let mut place = Place::Preamble;
    while cursor.raw().is_some() {
        let start = cursor.number;
        // Git writes no other tool's notices, so in its commit messages they are just words.
        let heed_notices = !(made_by_git && place == Place::Message);
        if cursor.line().starts_with(git_section::START) {
            files.add(git_section::read(&mut cursor)?);
            place = Place::AfterFile;
        } else if let Some(file) = plain_section::read(&mut cursor)? {
            if file.hunks.is_empty() && !files.is_announced(&file) {
                return Err(Flaw::FileWithoutHunk.at(start));
            }
            files.add(file);
            place = Place::AfterFile;
        } else if let Some(file) = announcement::read(&mut cursor) {
            files.announce(file);
            place = Place::Between;
        } else if let Some(file) = notice::read(&mut cursor) {
            files.add_notice(file);
            place = Place::Between;
        } else {
            let withheld = || notice::withheld_change(&cursor).filter(|_| heed_notices);
            if let Some(flaw) = notice::foreign_format(&cursor).or_else(withheld) {
                return Err(flaw.at(start));
            }
            place = place.after(&cursor).ok_or(Flaw::Stranded.at(start))?;
            cursor.advance();
        }
    }
    files.finish()
}

/// The files so far. Some tools speak of one file in several sections, which are joined here.
#[derive(Default)]
struct Files {
    read: Vec<FileDiff>,
    announced: Option<FileDiff>,
}

impl Files {
    fn is_announced(&self, file: &FileDiff) -> bool {
        self.announced.as_ref().is_some_and(|announced| announcement::is_about(announced, file))
    }

    fn announce(&mut self, file: FileDiff) {
        // Subversion announces a binary file again for its properties.
        if self.announced.as_ref().is_none_or(|announced| announced.path != file.path) {
            self.read.extend(self.announced.replace(file));
        }
    }

    fn add(&mut self, mut file: FileDiff) {
        match self.announced.take() {
            Some(announced) if announcement::is_about(&announced, &file) => {
                announcement::complete(announced, &mut file);
            }
            other => self.read.extend(other),
        }
        match self.read.last_mut() {
            Some(last) if git_section::is_type_change(last, &file) => {
                git_section::join_type_change(last, file);
            }
            _ => self.read.push(file),
        }
    }

    fn add_notice(&mut self, file: FileDiff) {
        let only_modes = file.change == Change::Modified && !file.binary;
        match self.read.last_mut() {
            Some(last) if only_modes && self.announced.is_none() && last.path == file.path => {
                announcement::complete(file, last);
            }
            _ => self.add(file),
        }
    }

    fn finish(mut self) -> Result<Vec<FileDiff>, PatchError> {
        self.read.extend(self.announced);
        if self.read.is_empty() { Err(PatchError::NoDiff) } else { Ok(self.read) }
    }
}
