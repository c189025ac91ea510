//! Tool names and call ids in a form that every API accepts.

const MAX_NAME: usize = 64;
/// Mistral requires ids of exactly this many letters and digits. Every other API accepts them too.
pub const SHORT_ID_LENGTH: usize = 9;

/// Converts a tool name to one that every API accepts. Different names stay different.
pub fn wire_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.len() <= MAX_NAME && name.chars().all(is_name_char) {
        return name.into();
    }
    let start = if starts_well { "" } else { "t_" };
    let cleaned = start.chars().chain(name.chars()).map(|c| if is_name_char(c) { c } else { '_' });
    format!("{}_{}", cleaned.take(MAX_NAME - SHORT_ID_LENGTH - 1).collect::<String>(), digest(name))
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub fn digest(text: &str) -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes());
    let digits = hash.as_ref().iter().filter_map(|byte| char::from_digit(u32::from(byte % 36), 36));
    digits.take(SHORT_ID_LENGTH).collect()
}
