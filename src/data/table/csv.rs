//! CSV and TSV.

use std::io::Read;

pub const DELIMITERS: [u8; 4] = *b",\t;|";

pub fn reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input)
}
