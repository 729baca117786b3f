//! Passing values to and from C.

use std::ffi::{CStr, CString, c_char, c_int};
use std::time::Duration;

use crate::kafka::{Cause, Error, Result};

/// Room for the messages that librdkafka writes into a caller's buffer.
pub(super) const MESSAGE_ROOM: usize = 512;

/// # Safety
/// `pointer` is null or a valid C string.
pub(super) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// # Safety
/// `pointer` is null, or points to `len` values that outlive `'a`.
pub(super) unsafe fn slice<'a, T>(pointer: *const T, len: usize) -> Option<&'a [T]> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, len) })
}

pub(super) fn c_string(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::new(Cause::Refused, "a name holds a NUL byte"))
}

pub(super) fn millis(duration: Duration) -> c_int {
    duration.as_millis().try_into().unwrap_or(c_int::MAX)
}

/// Destroys a librdkafka object when dropped.
pub(super) struct Owned<T> {
    pub pointer: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
}

// SAFETY: librdkafka's objects are not tied to a thread, and those we share are thread-safe
// (queues, topics) or never changed (group metadata).
unsafe impl<T> Send for Owned<T> {}
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` is null, or ours to pass to `destroy` once.
    pub unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Self {
        Self { pointer, destroy }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.pointer.is_null() {
            // SAFETY: the promise made to `new`.
            unsafe { (self.destroy)(self.pointer) }
        }
    }
}

/// # Safety
/// `list` is one of librdkafka's accessors for an array inside `owner`, which outlives `'a`.
pub(super) unsafe fn items<'a, O, T>(
    list: unsafe extern "C" fn(*const O, *mut usize) -> *mut *const T,
    owner: *const O,
) -> &'a [*const T] {
    let mut count = 0;
    // SAFETY: the caller's promise.
    unsafe {
        let array = list(owner, &mut count);
        slice(array, count).unwrap_or_default()
    }
}
