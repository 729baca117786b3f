//! What is left of a field's path on the way into a JSON value.

#[derive(Clone, Copy)]
pub struct Path<'a> {
    rest: &'a str,
    is_pointer: bool,
    /// A pointer as it was given, which may also be the name of a top-level field.
    whole_pointer: Option<&'a str>,
}

/// Where a member or an element stands on a path.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Arrived,
    Within(Path<'a>),
}

impl<'a> Path<'a> {
    #[inline]
    pub fn new(path: &'a str) -> Self {
        let pointer = path.strip_prefix('/');
        Self {
            rest: pointer.unwrap_or(path),
            is_pointer: pointer.is_some(),
            whole_pointer: pointer.map(|_| path),
        }
    }

    /// The step into the member with this name, if the path goes that way.
    #[inline(always)]
    pub fn member(self, name: &[u8]) -> Option<Step<'a>> {
        if self.is_pointer {
            return self.pointed_member(name);
        }
        let step = self.after(name.len())?;
        self.rest.as_bytes().starts_with(name).then_some(step)
    }

    fn pointed_member(self, name: &[u8]) -> Option<Step<'a>> {
        if self.whole_pointer.map(str::as_bytes) == Some(name) {
            return Some(Step::Arrived);
        }
        let mut rest = self.rest.as_bytes();
        for byte in name {
            rest = match (byte, rest) {
                (b'~', [b'~', b'0', rest @ ..]) | (b'/', [b'~', b'1', rest @ ..]) => rest,
                (_, [b'/', ..] | [b'~', b'0' | b'1', ..]) => return None,
                (_, [first, rest @ ..]) if first == byte => rest,
                _ => return None,
            };
        }
        self.after(self.rest.len() - rest.len())
    }

    /// The element of an array that the path names next, if it goes on with a number.
    pub fn element(self) -> Option<(usize, Step<'a>)> {
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        Some((self.rest[..digits].parse().ok()?, self.after(digits)?))
    }

    /// The names that are left, each taken to be one level.
    pub fn names(self) -> impl Iterator<Item = String> {
        let names = self.rest.split(char::from(self.separator()));
        names.map(move |name| match self.is_pointer {
            true => name.replace("~1", "/").replace("~0", "~"),
            false => name.to_owned(),
        })
    }

    #[inline(always)]
    fn separator(self) -> u8 {
        if self.is_pointer { b'/' } else { b'.' }
    }

    #[inline(always)]
    fn after(self, length: usize) -> Option<Step<'a>> {
        match self.rest.as_bytes().get(length) {
            Some(&byte) if byte == self.separator() => Some(Step::Within(Self {
                rest: &self.rest[length + 1..],
                whole_pointer: None,
                ..self
            })),
            _ => (length == self.rest.len()).then_some(Step::Arrived),
        }
    }
}

impl Step<'_> {
    /// How much of the path is still to go.
    pub fn distance(self) -> usize {
        match self {
            Self::Arrived => 0,
            Self::Within(path) => path.rest.len() + 1,
        }
    }
}
