//! Git's three-way merge of one file.

use crate::protocol::Result;

/// Takes the base, ours and theirs. `None` if the two changes conflict.
pub fn merge_texts(versions: [&[u8]; 3]) -> Result<Option<Vec<u8>>> {
    let [base, ours, theirs] = versions.map(|bytes| {
        let mut input = git2::MergeFileInput::new();
        input.content(bytes);
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    Ok(merged.is_automergeable().then(|| merged.content().to_owned()))
}
