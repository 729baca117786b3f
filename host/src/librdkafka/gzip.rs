//! Stands in for librdkafka's gzip reader, which stops after a stream's first member and so never
//! sees the records in the others. The linker takes this function, and leaves the library's out.

use std::ffi::{c_int, c_void};
use std::io::{self, Read};

use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::decompression::{self, MAX_RESPONSE_BYTES};
use super::ffi::slice;

const MAGIC: &[u8] = &[0x1f, 0x8b];

/// As for a broker, whatever follows the last member is padding.
fn decompress(mut stream: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    let room = |plain: &Vec<u8>| (limit + 1 - plain.len()) as u64;
    if stream.starts_with(MAGIC) {
        while stream.starts_with(MAGIC) && plain.len() <= limit {
            GzDecoder::new(&mut stream).take(room(&plain)).read_to_end(&mut plain)?;
        }
    } else {
        ZlibDecoder::new(stream).take(room(&plain)).read_to_end(&mut plain)?;
    }
    if plain.len() > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(plain) }
}

/// Returns null on failure. Otherwise the caller frees the result, which is followed by a NUL.
///
/// # Safety
/// `stream` holds `length` bytes, and `plain_length` is valid for writing.
#[unsafe(no_mangle)]
unsafe extern "C" fn rd_gz_decompress(stream: *const u8, length: c_int, plain_length: *mut u64) -> *mut c_void {
    // SAFETY: the caller's promise; and the copy is to an allocation of that size.
    unsafe {
        let stream = slice(stream, length as usize).unwrap_or_default();
        let Some(Ok(plain)) = decompression::may_unpack().then(|| decompress(stream, MAX_RESPONSE_BYTES)) else {
            return std::ptr::null_mut();
        };
        decompression::charge(&plain);
        let copy = libc::malloc(plain.len() + 1).cast::<u8>();
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(plain.as_ptr(), plain.len());
            copy.add(plain.len()).write(0);
            plain_length.write(plain.len() as u64);
        }
        copy.cast()
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::{GzEncoder, ZlibEncoder};

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn members(pieces: &[&str]) -> Vec<u8> {
        pieces.iter().flat_map(|piece| all(GzEncoder::new(piece.as_bytes(), Compression::fast()))).collect()
    }

    #[test]
    fn every_member_is_read_and_padding_is_not() {
        let stream = [members(&["one ", "", "two"]), vec![0; 20]].concat();
        assert_eq!(decompress(&stream, 7).unwrap(), b"one two");
        assert_eq!(decompress(&all(ZlibEncoder::new(&b"zlib"[..], Compression::fast())), 4).unwrap(), b"zlib");
    }

    #[test]
    fn a_damaged_or_oversized_stream_gives_no_part_of_itself() {
        let stream = members(&["one ", "two"]);
        for limit in 0..7 {
            assert_eq!(decompress(&stream, limit).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
        }
        for cut in members(&["one "]).len() + MAGIC.len()..stream.len() {
            assert!(decompress(&stream[..cut], 7).is_err(), "cut at {cut}");
        }
    }
}
