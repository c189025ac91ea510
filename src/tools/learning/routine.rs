//! Whether a task's steps would teach anything, or only say what every task does.

use std::collections::HashSet;

use super::keywords::keywords;
use super::tasks::Task;

/// The starts of the verbs of looking, changing and checking.
const ROUTINE_VERBS: &str = "appl chang check confirm correct edit examin find fix found identif \
    inspect locat look made modif open ran read rer review run sav search test updat verif view";
const ROUTINE_WORDS: &str = "again all and are bug code error fail failed failing file files for \
    function issue line lines now one pass passed passes passing problem result source success \
    successfully suite that the them then they typo was which with works";
/// With fewer words of its own than this, a routine task says no more than its objective.
const MIN_OWN_WORDS: usize = 3;

/// A step that starts with another verb, or that quotes a command or a flag, is taken to teach.
pub(super) fn text_teaches<'a>(task: &Task, steps: impl IntoIterator<Item = &'a str>) -> bool {
    let is_verb = |word: &str| ROUTINE_VERBS.split(' ').any(|verb| word.starts_with(verb));
    let objective = keywords(&task.objective);
    let mut own_words = HashSet::new();
    for step in steps {
        let is_file = |word: &&str| word.trim_end_matches('.').contains(['.', '/']);
        let words = step.split_whitespace().filter(|word| !is_file(word)).flat_map(keywords);
        let words: Vec<_> = words.collect();
        if !words.first().is_some_and(|it| is_verb(it)) || step.contains('`') || step.contains(" -")
        {
            return true;
        }
        own_words.extend(words.into_iter().filter(|word| {
            !is_verb(word)
                && !objective.contains(word)
                && !ROUTINE_WORDS.split(' ').any(|it| it == word)
        }));
    }
    own_words.len() >= MIN_OWN_WORDS
}

pub(super) fn teaches(task: &Task) -> bool {
    text_teaches(task, task.steps.iter().map(|step| step.description.as_str()))
}
