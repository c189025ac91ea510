//! Decides how each image in a history is sent to a model: unchanged, scaled down, or replaced by a
//! note that says why it was omitted. The history keeps the originals. A PDF travels as an image
//! of its own type, and is never scaled.

mod scale;

use std::sync::Arc;

use super::resolve::Model;
use crate::files::off_thread;
use crate::model::api::Api;
use crate::model::api_error::ApiError;
use crate::protocol::{Image, Item};
use scale::Fitted;

const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// How many images are omitted one at a time to find the one that a server rejects.
const MAX_SINGLE_TRIES: usize = 8;

#[derive(Clone, Default)]
pub struct Images {
    /// One for each image of the history's first `item_count` items, in order.
    entries: Vec<Entry>,
    item_count: usize,
    /// How many of the entries were in a request that was answered.
    accepted: usize,
    /// How many guesses have been made at which image was rejected, and the indexes in the latest
    /// guess.
    guess_count: usize,
    guess: Vec<usize>,
}

#[derive(Clone, Default)]
struct Entry {
    /// The size of what is sent.
    bytes: usize,
    /// Its real type, if its header could be read.
    mime_type: Option<&'static str>,
    /// The scaled image, and a note that tells the model about the scaling.
    scaled: Option<Arc<(Image, String)>>,
    /// Why the image is omitted. The model is told this instead.
    left_out: Option<Arc<str>>,
}

impl Images {
    /// Looks at the images of the items that are new, and returns warnings for the user.
    pub async fn prepare(&mut self, items: &[Item], model: &Model) -> Vec<String> {
        let mut warnings = Vec::new();
        for item in &items[self.item_count..] {
            // Record an item only after all its images are done, since this future can be dropped.
            let mut entries = Vec::new();
            for image in images_of(item) {
                entries.push(Entry::new(image, model, &mut warnings).await);
            }
            self.entries.append(&mut entries);
            self.item_count += 1;
        }
        warnings
    }

    /// What to send for the history's image number `at`. Any note on it is added to `text`.
    pub fn fit(&self, at: usize, mut image: Image, text: &mut String) -> Option<Image> {
        let entry = &self.entries[at];
        if let Some(reason) = &entry.left_out {
            let what = if image.is_pdf() { "The PDF" } else { "An image" };
            *text += &format!("\n[{what} was left out: {reason}.]");
            return None;
        }
        if let Some((scaled, note)) = entry.scaled.as_deref() {
            *text += note;
            return Some(scaled.clone());
        }
        if let Some(mime_type) = entry.mime_type {
            image.mime_type = mime_type.into();
        }
        Some(image)
    }

    /// Notes that a request with these images was answered.
    pub fn accept(&mut self) {
        (self.accepted, self.guess_count, self.guess) = (self.entries.len(), 0, Vec::new());
    }

    /// Leaves out the images that `error` seems to be about, and returns a warning.
    pub fn adapt(&mut self, error: &ApiError) -> Option<&'static str> {
        // llama.cpp refuses an image with a 500, and OpenRouter with a 404.
        let is_about_images = error.contains_any(&["image input"])
            || (error.is_bad_request()
                && error.has_word(&["image", "images", "image_url", "multimodal", "vision"]));
        let has_pdf = self.sent().iter().any(|&at| self.entries[at].mime_type == Some(Image::PDF));
        let is_about_pdf = has_pdf
            && error.is_bad_request()
            && error.has_word(&["pdf", "document", "documents", "file", "input_file", "file_data"]);
        let is_about_count = !error.contains_any(&["pixel", "dimension"])
            && error.contains_any(&[
                "too many",
                "too much",
                "number of",
                "at most",
                "up to",
                "more than",
            ]);
        if error.is_too_many_bytes() || (is_about_images && is_about_count) {
            self.leave_out_oldest()
                .then_some("cannot take all the images, so the oldest are left out")
        } else if is_about_pdf && !error.is_overflow() {
            self.guess_again(error).then_some("refused a PDF, so it is left out")
        } else if is_about_images && !error.is_overflow() {
            self.guess_again(error).then_some("refused an image, so it is left out")
        } else {
            None
        }
    }

    fn sent(&self) -> Vec<usize> {
        (0..self.entries.len()).filter(|&at| self.entries[at].left_out.is_none()).collect()
    }

    /// Omits the oldest quarter of the images by size, so that the next image does not hit the
    /// limit again.
    fn leave_out_oldest(&mut self) -> bool {
        let sent = self.sent();
        let goal = sent.iter().map(|&at| self.entries[at].bytes).sum::<usize>() / 4;
        let mut saved = 0;
        for &at in &sent {
            let entry = &mut self.entries[at];
            entry.left_out = Some("the request had no room for it".into());
            saved += entry.bytes;
            if saved >= goal {
                break;
            }
        }
        !sent.is_empty()
    }

    /// Servers seldom say which image they mean. The guesses are each new image alone, then all
    /// the new ones, then all.
    fn guess_again(&mut self, error: &ApiError) -> bool {
        for at in self.guess.drain(..) {
            self.entries[at].left_out = None;
        }
        let sent = self.sent();
        let mut new: Vec<_> = sent.iter().copied().filter(|&at| at >= self.accepted).collect();
        let has_old = new.len() < sent.len();
        // The likeliest are those that could not be read here either, and then the latest.
        new.sort_by_key(|&at| (self.entries[at].mime_type.is_some(), std::cmp::Reverse(at)));
        let mut guesses: Vec<_> = new.iter().take(MAX_SINGLE_TRIES).map(|&at| vec![at]).collect();
        guesses.extend((new.len() > 1).then_some(new));
        guesses.extend(has_old.then_some(sent));
        let Some(guess) = guesses.into_iter().nth(self.guess_count) else { return false };
        let reason: Arc<str> = format!("the server refused it ({})", error.message).into();
        for &at in &guess {
            self.entries[at].left_out = Some(reason.clone());
        }
        (self.guess_count, self.guess) = (self.guess_count + 1, guess);
        true
    }
}

impl Entry {
    async fn new(image: &Image, model: &Model, warnings: &mut Vec<String>) -> Self {
        let left_out = |reason: String| Self { left_out: Some(reason.into()), ..Self::default() };
        let unseen = |mime_type: &str| left_out(format!("this model cannot see {mime_type}"));
        if image.is_pdf() {
            return match model.takes_pdf() {
                true => Self { bytes: image.data.len(), mime_type: Some(Image::PDF), ..Self::default() },
                false => left_out("this model cannot read PDFs. Extract its text with a command such as pdftotext, or tell the user".into()),
            };
        }
        if !model.info.takes_images {
            return unseen(&image.mime_type);
        }
        let (data, takes_gif) = (image.data.clone(), model.api != Api::Gemini);
        let mime_type = match off_thread(move || scale::fit(&data, takes_gif)).await {
            Ok(Fitted::Unchanged(mime_type)) => Some(mime_type),
            Ok(Fitted::Unreadable) => None,
            Ok(Fitted::Scaled(scaled, [(width, height), (new_width, new_height)])) => {
                let note = format!(
                    "\n[An image of {width}x{height} pixels is shown at {new_width}x{new_height}.]"
                );
                return Self {
                    bytes: scaled.data.len(),
                    mime_type: TYPES.into_iter().find(|it| *it == scaled.mime_type),
                    scaled: Some(Arc::new((scaled, note))),
                    left_out: None,
                };
            }
            Err(cause) => {
                let reason = format!("it is too large and could not be scaled down ({cause})");
                warnings.push(format!("An image is left out: {reason}."));
                return left_out(reason);
            }
        };
        let sent_as = mime_type.unwrap_or(&image.mime_type);
        if !TYPES.contains(&sent_as) || (!takes_gif && sent_as == "image/gif") {
            return unseen(sent_as);
        }
        Self { bytes: image.data.len(), mime_type, ..Self::default() }
    }
}

pub fn images_of(item: &Item) -> Vec<&Image> {
    match item {
        Item::Prompt(prompt) => prompt.images.iter().collect(),
        Item::Results(results) => results.iter().flat_map(|result| &result.images).collect(),
        Item::Reply(_) => Vec::new(),
    }
}
