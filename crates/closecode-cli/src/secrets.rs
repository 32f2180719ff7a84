//! Keeping passphrases out of complaints that quote an argument.

const MARKER: &str = "passphrase";
const HIDDEN: &str = "=<hidden>";

/// Removes from `text` what follows the word "passphrase" in any of `arguments`. The rest of the
/// argument goes with it, since only a URL that parses says where a passphrase ends.
fn hide(text: &str, arguments: impl Iterator<Item = String>) -> String {
    let mut text = text.to_owned();
    for argument in arguments {
        for (start, _) in argument.to_ascii_lowercase().match_indices(MARKER) {
            let (marker, secret) = argument[start..].split_at(MARKER.len());
            if secret.starts_with(['=', ':', '%']) {
                text = text.replace(&argument[start..], &format!("{marker}{HIDDEN}"));
            }
        }
    }
    // An argument that was quoted in part or escaped is not found above.
    let lowercase = text.to_ascii_lowercase();
    let ends = lowercase.match_indices(MARKER).map(|(start, _)| start + MARKER.len());
    let mut exposed = ends.filter(|&end| text[end..].starts_with('='));
    match exposed.find(|&end| !text[end..].starts_with(HIDDEN)) {
        Some(end) => format!("{}{HIDDEN}", &text[..end]),
        None => text,
    }
}

/// [`hide`] with this program's own arguments.
pub(crate) fn hide_own(text: &str) -> String {
    hide(text, crate::cli::arguments())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passphrase_file_before_it_hides_neither_less_nor_more() {
        for separator in ['=', ':'] {
            let argument = format!("srt://h:1?passphrasefile=key&passphrase{separator}secret");
            assert_eq!(
                hide(&format!("'{argument}' is bad"), [argument].into_iter()),
                "'srt://h:1?passphrasefile=key&passphrase=<hidden>' is bad"
            );
        }
    }

    #[test]
    fn a_passphrase_goes_whether_it_was_quoted_whole_or_escaped() {
        let argument = "srt://h:1?Passphrase=a\"b&latency=1";
        let hidden = |text: String| hide(&text, [argument.to_owned()].into_iter());
        assert_eq!(
            hidden(format!("'{argument}' is bad")),
            "'srt://h:1?Passphrase=<hidden>' is bad"
        );
        assert_eq!(hidden(format!("{argument:?} is bad")), "\"srt://h:1?Passphrase=<hidden>");
        assert_eq!(hidden("option passphrase: too short".into()), "option passphrase: too short");
    }
}
