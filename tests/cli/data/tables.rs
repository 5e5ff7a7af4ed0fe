use std::fs::File;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use super::{Desk, column, png};

#[test]
fn spreadsheets_give_the_clean_files_records() {
    let desk = Desk::new();
    let clean = "id,image,question,answer\n1,img/a.png,\"Up, or\ndown?\",up\n2,img/a.png,How many?,3\n";
    let expected = desk.write("in.csv", clean).convert("in.csv");
    assert_eq!(column(&expected, "/questions/0/question"), json!(["Up, or\ndown?", "How many?"]));
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("Questions,,,\n\n{clean},,,\n\n"),
        format!("sep=;\n{}", clean.replace(',', ";").replace("Up;", "Up,")),
        clean.replace(',', "\t").replace("Up\t", "Up,"),
        clean.replace("id,image,question,answer", "ID, Image ,QUESTION,Answer,,"),
        clean.replace('/', "\\"),
    ] {
        assert_eq!(desk.write("in.csv", &saved).convert("in.csv"), expected, "{saved}");
    }
}

#[test]
fn a_damaged_spreadsheet_is_refused_by_line() {
    let desk = Desk::new();
    let cases: [(&[u8], &[&str]); 7] = [
        (b"text,question\r\nt,q\r\n\r\nt,this, or that\r\n", &["row 4", "put quotes around"]),
        (b"text,question\nt,\"open\nt,q\n", &["row 2", "never closed"]),
        (b"text,question\nt,caf\xe9\n", &["row 2", "save it as UTF-8"]),
        (b"\xff\xfet\0e\0x\0t\0", &["save it as UTF-8"]),
        (b"text;question;answer\nt;q;3,5\n", &["row 2", "decimal comma"]),
        (b"photo,prompt\na,b\n", &["--map"]),
        (b"text,question,question\n", &["two columns named `question`"]),
    ];
    for (content, words) in cases {
        desk.write("in.csv", content).fail("check in.csv", words);
    }
}

#[test]
fn numbered_and_lettered_columns_make_pairs_and_choices() {
    let desk = Desk::new();
    desk.write("pairs.csv", "text,Question 1,Answer 1,Question 2,Answer 2\nt,Up?,yes,Down?,no\n");
    let pair = json!([{"question": "Up?", "answer": "yes"}, {"question": "Down?", "answer": "no"}]);
    assert_eq!(desk.convert("pairs.csv")[0]["questions"], pair);
    let choice = json!([{"question": "q", "choices": ["B", "A"], "answer": "B"}]);
    for columns in ["A,B,C", "a,b,c", "Option A,Option B,Option C"] {
        desk.write("choices.csv", format!("text,question,{columns},answer\nt,q,B,A,,A\n"));
        assert_eq!(desk.convert("choices.csv")[0]["questions"], choice, "{columns}");
    }
}

#[test]
fn map_reads_the_users_own_columns() {
    let desk = Desk::new();
    desk.write("in.csv", "Photo,text,x,y,gold,answer\na.png,Which?,cat,dog,1.0,a model's\n");
    let map = "--map image=photo,question=text --map choices=x,choices=y,answer_index=gold";
    let question = json!({"question": "Which?", "choices": ["cat", "dog"], "answer": "dog"});
    let record =
        json!({"id": "2", "image": "a.png", "questions": [question], "original_answer": "a model's"});
    assert_eq!(desk.convert(&format!("in.csv {map}")), [record]);
    desk.fail("check in.csv --map image=picture", &["`picture`", "Photo, text"]);
}

#[test]
fn json_documents_come_in_every_shape() {
    let (a, b) = (json!({"text": "a"}), json!({"text": "b"}));
    let desk = Desk::new();
    for content in [
        format!("{:#}", json!([a, b])),
        json!({"1": a, "2": b}).to_string(),
        json!({"info": {"year": 1}, "name": "x", "data": [a, b], "more": 1}).to_string(),
        format!("{a}\n{b}"),
    ] {
        let records = desk.write("in.json", &content).convert("in.json");
        assert_eq!(records, [json!({"id": "1", "text": "a"}), json!({"id": "2", "text": "b"})], "{content}");
    }
    desk.write("in.json", "[{\"text\": \"a\"},\n{\"te").fail("check in.json", &["in.json", "line 2"]);
}

#[test]
fn vlmevalkit_rows_share_images_by_index() {
    let [first, second] = [1, 2].map(|shade| BASE64_STANDARD.encode(png(shade)));
    let desk = Desk::new();
    let rows = format!(
        "7\t9.0\t\"Two\nlines?\"\tLook\tcat\tdog\tB\n8\t['{first}', '{second}']\tq\t\t\t\t['1', 'one']\n"
    );
    desk.write(
        "DocVQA_VAL.tsv",
        format!("INDEX\tImage\tQuestion\tHINT\ta\tb\tanswer\n{rows}9\t{second}\tq\t\t\t\tx\n"),
    );
    let records = desk.convert("DocVQA_VAL.tsv --limit 2");
    let questions = json!([
        {"question": "Context: Look\nTwo\nlines?", "choices": ["cat", "dog"], "answer": "dog"},
        {"question": "q", "answer": ["1", "one"]},
    ]);
    assert_eq!(column(&records, "/questions/0"), questions);
    assert_eq!((&records[0]["id"], &records[0]["benchmark"]), (&json!("7"), &json!("docvqa")));
    assert_eq!(desk.image_bytes(&records[0]["image"]), png(2));
    assert_eq!(desk.image_bytes(&records[1]["image"][0]), png(1));
}

/// Two row groups of 70 rows in small pages. Every third row has no image.
fn write_parquet(file: File) {
    let schema = "message m { required binary text (UTF8); optional group image { optional binary bytes; } }";
    let properties =
        WriterProperties::builder().set_data_page_row_count_limit(10).set_write_batch_size(10).build();
    let mut writer =
        SerializedFileWriter::new(file, Arc::new(parse_message_type(schema).unwrap()), properties.into())
            .unwrap();
    for rows in [0..70u8, 70..140] {
        let texts: Vec<ByteArray> = rows.clone().map(|row| row.to_string().as_str().into()).collect();
        let images: Vec<ByteArray> =
            rows.clone().filter(|row| row % 3 > 0).map(|row| png(row).into()).collect();
        let levels: Vec<i16> = rows.map(|row| if row % 3 > 0 { 2 } else { 0 }).collect();
        let mut group = writer.next_row_group().unwrap();
        for (values, levels) in [(texts, None), (images, Some(&levels[..]))] {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<ByteArrayType>().write_batch(&values, levels, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.close().unwrap();
}

#[test]
fn each_parquet_row_gets_its_own_image() {
    let desk = Desk::new();
    write_parquet(File::create(desk.path("in.parquet")).unwrap());
    let records = desk.convert("in.parquet");
    assert_eq!(records.len(), 140);
    for (record, row) in records.iter().zip(0u8..) {
        assert_eq!(record["text"], row.to_string());
        assert_eq!(record.get("image").map(|path| desk.image_bytes(path)), (row % 3 > 0).then(|| png(row)));
    }
    desk.write("cut.parquet", "PAR1 and no more").fail("check cut.parquet", &["download it again"]);
}
