//! A string's characters, lines and words.
//!
//! The loop runs over *sections* of the text, of about equal length. Each gives the items that begin in
//! it, by a method of `str`.

use std::ops::Range;

use crate::par::iter::drive::Iter;
use crate::par::iter::indexed::IndexedParallelIterator;
use crate::par::iter::parallel::ParallelIterator;
use crate::par::iter::source::Indices;

/// Long enough to hide the cost of finding a section's first item.
const MAX_SECTION_LEN: usize = 4096;

/// What a string can be split at: a `char`, any of several, or those that satisfy a function.
#[diagnostic::on_unimplemented(
    message = "a string cannot be split in parallel at a `{Self}`",
    note = "give a `char`, an array or slice of them, or a function from `char` to `bool`"
)]
pub trait Separator: Send + Sync {
    fn matches(&self, character: char) -> bool;
}

impl Separator for char {
    #[inline]
    fn matches(&self, character: char) -> bool {
        *self == character
    }
}

impl Separator for &[char] {
    #[inline]
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<const N: usize> Separator for [char; N] {
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<const N: usize> Separator for &[char; N] {
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<F: Fn(char) -> bool + Send + Sync> Separator for F {
    fn matches(&self, character: char) -> bool {
        self(character)
    }
}

/// Parallel iterators over a string. Each gives what the `str` method of the same name does.
pub trait ParallelString {
    /// The string that the other methods go through.
    fn as_parallel_string(&self) -> &str;

    /// The characters.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("añb".par_chars().max(), Some('ñ'));
    /// ```
    fn par_chars(&self) -> impl ParallelIterator<Item = char> + Clone {
        let text = self.as_parallel_string();
        sections(text).flat_map_iter(|section| text[section].chars())
    }

    /// The characters, each with the offset of its first byte.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("ñb".par_char_indices().collect::<Vec<_>>(), [(0, 'ñ'), (2, 'b')]);
    /// ```
    fn par_char_indices(&self) -> impl ParallelIterator<Item = (usize, char)> + Clone {
        let text = self.as_parallel_string();
        sections(text).flat_map_iter(|Range { start, end }| {
            (text[start..end].char_indices()).map(move |(offset, found)| (start + offset, found))
        })
    }

    /// The bytes.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("ab".par_bytes().max(), Some(b'b'));
    /// ```
    fn par_bytes(&self) -> impl IndexedParallelIterator<Item = u8> + Clone {
        Iter(self.as_parallel_string().as_bytes()).copied()
    }

    /// The lines, without their endings.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("a\r\nb\n".par_lines().collect::<Vec<_>>(), ["a", "b"]);
    /// ```
    fn par_lines(&self) -> impl ParallelIterator<Item = &str> + Clone {
        let text = self.as_parallel_string();
        sections(text).flat_map_iter(|section| whole_fields(text, section, &'\n').lines())
    }

    /// The words.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!(" fork  join ".par_split_whitespace().collect::<Vec<_>>(), ["fork", "join"]);
    /// ```
    fn par_split_whitespace(&self) -> impl ParallelIterator<Item = &str> + Clone {
        let text = self.as_parallel_string();
        sections(text).flat_map_iter(|section| {
            whole_fields(text, section, &char::is_whitespace).split_whitespace()
        })
    }

    /// The words, where only ASCII spaces divide them.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("a\u{a0}b c".par_split_ascii_whitespace().count(), 2);
    /// ```
    fn par_split_ascii_whitespace(&self) -> impl ParallelIterator<Item = &str> + Clone {
        let text = self.as_parallel_string();
        let is_space = |character: char| character.is_ascii_whitespace();
        sections(text).flat_map_iter(move |section| {
            whole_fields(text, section, &is_space).split_ascii_whitespace()
        })
    }

    /// The fields between separators. A separator is a `char`, an array or slice of them, or a
    /// function from `char` to `bool`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("a,,b,".par_split(',').collect::<Vec<_>>(), ["a", "", "b", ""]);
    /// ```
    fn par_split<P: Separator>(&self, separator: P) -> impl ParallelIterator<Item = &str> {
        let text = self.as_parallel_string();
        let ends_empty = (text.chars().next_back()).is_none_or(|last| separator.matches(last));
        let last = ends_empty.then(|| &text[text.len()..]);
        self.par_split_terminator(separator).chain(last)
    }

    /// Like [`par_split`](Self::par_split), without an empty field at the end.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!("a,b,".par_split_terminator(',').collect::<Vec<_>>(), ["a", "b"]);
    /// ```
    fn par_split_terminator<P: Separator>(
        &self,
        separator: P,
    ) -> impl ParallelIterator<Item = &str> {
        let text = self.as_parallel_string();
        sections(text).flat_map_iter(move |section| {
            let fields = whole_fields(text, section, &separator);
            // Listed, because an iterator could not borrow the separator from this closure.
            Vec::from_iter(fields.split_terminator(|character| separator.matches(character)))
        })
    }
}

impl ParallelString for str {
    #[inline]
    fn as_parallel_string(&self) -> &str {
        self
    }
}

/// Ranges of whole characters that cover `text`. They are short in a short text, so that a few costly
/// items can still spread.
fn sections(text: &str) -> impl ParallelIterator<Item = Range<usize>> + Clone {
    let len = (text.len().isqrt() / 2).clamp(1, MAX_SECTION_LEN);
    let boundary = move |index| text.floor_char_boundary(index * len);
    let indices = Iter(Indices(text.len().div_ceil(len)));
    indices.map(move |index| boundary(index)..boundary(index + 1))
}

/// The fields that belong to `section`, each with the separator that ends it, if any does.
fn whole_fields<'a>(text: &'a str, section: Range<usize>, separator: &impl Separator) -> &'a str {
    // Where the next field begins, if the separator before it begins in `within`.
    let after_separator = |within: Range<usize>| {
        let mut characters = text[within.clone()].char_indices();
        let (offset, found) = characters.find(|&(_, found)| separator.matches(found))?;
        Some(within.start + offset + found.len_utf8())
    };
    if section.is_empty() {
        return "";
    }
    // A field belongs to the section of the separator before it, and the first field to the first.
    let start = match section.start {
        0 => Some(0),
        _ => after_separator(section.clone()),
    };
    start.map_or("", |start| {
        &text[start..after_separator(section.end..text.len()).unwrap_or(text.len())]
    })
}
