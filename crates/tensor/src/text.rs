//! The element of a string tensor.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;

const SHORT: usize = 16;

/// A string, which need not be UTF-8. Tokens and keys are short, and lie in the element itself: moving one then counts
/// no reference. A long one shares the memory that it was cut from.
///
/// It is no enum, so that either kind is cloned in registers.
#[derive(Clone, Default)]
pub struct Text {
    whole: Option<Arc<Bytes>>,
    len: usize,
    /// Where it starts in the whole. If there is none, its bytes and then any others, as a little-endian number.
    place: u128,
}

impl Text {
    #[inline]
    pub const fn new() -> Text {
        Text::short(0, 0)
    }

    #[inline]
    pub fn copy_of(text: &[u8]) -> Text {
        if text.len() > SHORT {
            return Text::sharing(Bytes::copy_from_slice(text));
        }
        let word = |bytes: &[u8; 8]| u128::from(u64::from_le_bytes(*bytes));
        let number = match text.first_chunk().zip(text.last_chunk()) {
            Some((head, tail)) => word(head) | word(tail) << (8 * (text.len() - 8)),
            None => text.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)).into(),
        };
        Text::short(number, text.len())
    }

    /// It and its clones keep the owner alive, however short they are.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + 'static) -> Text {
        Text::sharing(Bytes::from_owner(owner))
    }

    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Text {
        let (len, rest) = (self[range.clone()].len(), &self[range.start..]);
        match rest.first_chunk() {
            _ if len > SHORT => Text { whole: self.whole.clone(), len, place: self.place + range.start as u128 },
            Some(&bytes) => Text::short(u128::from_le_bytes(bytes), len),
            None => Text::copy_of(&rest[..len]),
        }
    }

    /// The part that `part` borrows.
    #[inline]
    pub fn slice_ref(&self, part: &[u8]) -> Text {
        let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - self.as_ptr().addr() };
        self.slice(start..start + part.len())
    }

    pub fn to_bytes(&self) -> Bytes {
        self.whole.as_ref().map_or_else(|| Bytes::copy_from_slice(self), |whole| whole.slice_ref(self))
    }

    #[inline]
    const fn short(number: u128, len: usize) -> Text {
        Text { whole: None, len, place: number.to_le() }
    }

    fn sharing(bytes: Bytes) -> Text {
        Text { len: bytes.len(), whole: Some(Arc::new(bytes)), place: 0 }
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.whole {
            None => &bytemuck::bytes_of(&self.place)[..self.len.min(SHORT)],
            Some(whole) => &whole[self.place as usize..][..self.len],
        }
    }
}

impl AsRef<[u8]> for Text {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Bytes> for Text {
    fn from(bytes: Bytes) -> Text {
        if bytes.len() > SHORT { Text::sharing(bytes) } else { Text::copy_of(&bytes) }
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Text {
        if bytes.len() > SHORT { Text::sharing(bytes.into()) } else { Text::copy_of(&bytes) }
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
    #[inline(always)]
    fn eq(&self, other: &T) -> bool {
        let other = other.as_ref();
        self.len == other.len() && (other.is_empty() || **self == *other)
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
