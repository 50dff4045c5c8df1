//! CSV files and ESRI ASCII grids as people and spreadsheets save them.

use super::{build_command, create_scratch, read_rows};
use crate::support::Outcome;

#[test]
fn a_column_is_read_in_each_dialect() {
    let scratch = create_scratch();
    let utf16 =
        Vec::from_iter("\u{FEFF}t\tmm\r\n0\t1250\r\n1\t0,5\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    for text in [
        &b"t;mm\r\n0;1250\r\n1;0,5\r\n"[..],
        b"t;mm\n0;1.250\n1;0,5",
        b"t,mm\n0,\"1,250\"\n1,0.5",
        b"t,mm\n0,1250\n1,\"0,5\"",
        b"Rain, gauge 7;;\nYear;2024;\n;;\nt;mm;\n0;1250;\n;;\n\n1;0,5;\n",
        b"mm\n\nt , MM \n0 , 1.25e3 \n1 , .5 \n",
        b"sep=|\nt|mm\n0|1250\n1|0.5",
        b"date,mm,note\n2024-01-01,1250,\"a;b\nc\"\n2024-01-02,0.5,\xE9t\xE9",
        b"mm\n1250\n0,5\n",
        b"# t mm\n0   1250\n1   0.5\n",
        &utf16,
    ] {
        scratch.write("t.csv", text);
        assert_eq!(read_rows(&scratch, "t.csv:mm"), "1250 0.5", "{}", text.escape_ascii());
    }
}

#[test]
fn a_grid_is_read_in_each_dialect() {
    let scratch = create_scratch();
    for text in ["1,2.5,3\n4,,6", "Depth, m\n1;2,5;3;\n;;;\n4;NaN;6;\n", "Depth,,,\n,1,2.5,3\r,4,NA,6\r"] {
        scratch.write("t.csv", text);
        assert_eq!(read_rows(&scratch, "t.csv"), "1 2.5 3 / 4 NaN 6", "{text}");
    }
    for text in [
        "NROWS 2\r\nNCOLS 3\r\nXLLCENTER 0,5\r\nYLLCENTER 1\r\nDX 1\r\nDY 2\r\nNODATA_VALUE -1\r\n1 2,5\r\n3 4 -1,0 6",
        "\u{FEFF}ncols\t3\nnrows\t2\nxllcorner 0\nyllcorner 0\ncellsize 1\nnodata_value -3.40282e+38\n\n\
         1 2.5 3\n4 -3.4028234663852886e+38 6\n",
    ] {
        scratch.write("t.txt", text);
        assert_eq!(read_rows(&scratch, "t.txt"), "1 2.5 3 / 4 NaN 6", "{text}");
    }
}

#[test]
fn ambiguous_or_malformed_text_is_rejected_with_its_line() {
    let scratch = create_scratch();
    let header = "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n";
    for (text, key, causes) in [
        ("t;mm\n0;1.250\n", ":mm", &["line 2", "\"1.250\" is ambiguous"][..]),
        ("t,mm\n0,\"1,250\"\n", ":mm", &["line 2", "ambiguous"]),
        ("t;mm\r\n0;1,5\r\n\r\n1;2.5\r\n", ":mm", &["line 4", "decimal mark"]),
        ("t,mm\n0,1\n1,2,5\n", ":mm", &["line 3", "3 fields"]),
        ("t,mm\n0,1\n1,2 mm\n", ":mm", &["line 3, column 2", "\"2 mm\""]),
        ("t,mm\n0,1\nTotal,1\n", ":mm", &["line 3", "summary"]),
        ("mm,mm\n0,1\n", ":mm", &["several columns"]),
        ("t,rain\n0,1\n", ":mm", &["no column `mm`", "t, rain"]),
        ("mm\n1,5\n2,5\n", "", &["line 2", "decimal comma"]),
        ("1,,3\n,,\n4,5,6\n", "", &["line 2", "padding"]),
        ("1,,\n4,5,\n", "", &["line 1", "padding"]),
        ("1,2,3\n4,5\n", "", &["line 2", "2 fields"]),
        ("1,x,3\n4,5,6\n", "", &["line 1, column 2"]),
        (&format!("{header}1 2\n3\n"), "", &["truncated", "it has 3"]),
        (&format!("{header}1 2\n3 4\n5\n"), "", &["line 8", "more values"]),
        (&format!("{header}1 2\n3 x\n"), "", &["line 7", "\"x\""]),
        (&header.replace(" 2", " 99999"), "", &["truncated"]),
    ] {
        scratch.write("t.txt", text);
        build_command(&scratch, "f64", &format!("t.txt{key}")).assert_fails(1, causes);
    }
}
