//! The element of a string tensor.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

use bytes::Bytes;

/// What fits beside a length in the room that `Bytes` takes anyway.
const SHORT: usize = 23;

/// A string, which need not be UTF-8. Tokens and keys are short, and lie in the element itself: moving one then counts
/// no reference. A long one shares the memory that it was cut from.
#[derive(Clone)]
pub struct Text(Form);

#[derive(Clone)]
enum Form {
    Short(Short),
    Shared(Bytes),
}

/// Aligned, so that it moves as whole words.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Short {
    /// Those past the length mean nothing.
    bytes: [u8; SHORT],
    len: u8,
}

impl Text {
    #[inline]
    pub const fn new() -> Text {
        Text(Form::Short(Short { bytes: [0; SHORT], len: 0 }))
    }

    #[inline]
    pub fn copy_of(text: &[u8]) -> Text {
        Text::short(text, 0..text.len()).unwrap_or_else(|| Bytes::copy_from_slice(text).into())
    }

    /// It and its clones keep the owner alive, however short they are.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + 'static) -> Text {
        Text(Form::Shared(Bytes::from_owner(owner)))
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Text {
        match (Text::short(self, range.clone()), &self.0) {
            (Some(short), _) => short,
            (None, Form::Shared(bytes)) => bytes.slice(range).into(),
            (None, Form::Short(_)) => unreachable!("a part is no longer than the whole"),
        }
    }

    /// The part that `part` borrows.
    #[inline]
    pub fn slice_ref(&self, part: &[u8]) -> Text {
        let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - self.as_ptr().addr() };
        self.slice(start..start + part.len())
    }

    pub fn to_bytes(&self) -> Bytes {
        match &self.0 {
            Form::Short(_) => Bytes::copy_from_slice(self),
            Form::Shared(bytes) => bytes.clone(),
        }
    }

    #[inline]
    fn short(whole: &[u8], range: Range<usize>) -> Option<Text> {
        let part = Some(&whole[range.clone()]).filter(|part| part.len() <= SHORT)?;
        // A copy of a fixed length needs no call.
        let bytes = whole[range.start..].first_chunk().copied().unwrap_or_else(|| {
            let mut bytes = [0; SHORT];
            bytes[..part.len()].copy_from_slice(part);
            bytes
        });
        Some(Text(Form::Short(Short { bytes, len: part.len() as u8 })))
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Form::Short(Short { bytes, len }) => &bytes[..SHORT.min((*len).into())],
            Form::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Text {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Default for Text {
    #[inline]
    fn default() -> Text {
        Text::new()
    }
}

impl From<Bytes> for Text {
    fn from(bytes: Bytes) -> Text {
        Text::short(&bytes, 0..bytes.len()).unwrap_or(Text(Form::Shared(bytes)))
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Text {
        Text::short(&bytes, 0..bytes.len()).unwrap_or_else(|| Bytes::from(bytes).into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        text.into_bytes().into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text::copy_of(text.as_bytes())
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for Text {
    /// Most comparisons are with the empty string that pads a batch, and need no call.
    #[inline]
    fn eq(&self, other: &T) -> bool {
        let other = other.as_ref();
        self.len() == other.len() && (other.is_empty() || **self == *other)
    }
}

impl Eq for Text {}

impl Ord for Text {
    fn cmp(&self, other: &Text) -> Ordering {
        (**self).cmp(other)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Text) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_bytes().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::*;

    #[test]
    fn every_part_is_the_same_in_either_form() {
        let (whole, hasher) = (Text::from((0..60).collect::<Vec<u8>>()), RandomState::new());
        for (start, end) in (0..=60).flat_map(|start| (start..=60).map(move |end| (start, end))) {
            let (part, expected) = (whole.slice(start..end), &whole[start..end]);
            assert_eq!((&*part, &*part.to_bytes()), (expected, expected));
            for same in [whole.slice_ref(expected), Text::copy_of(expected), Text::from_owner(expected.to_vec())] {
                assert_eq!((&same, same.cmp(&part)), (&part, Ordering::Equal));
                assert_eq!(hasher.hash_one(&same), hasher.hash_one(&part));
            }
            assert_eq!(&*part.slice_ref(&part[part.len() / 2..]), &expected[part.len() / 2..]);
        }
    }

    #[test]
    fn a_long_part_is_not_copied() {
        let whole = Text::from(vec![7; 100]);
        assert_eq!(whole.slice(10..90).as_ptr(), whole[10..].as_ptr());
        assert!(size_of::<Text>() <= 32);
    }
}
