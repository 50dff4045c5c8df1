//! The binaries that a module is loaded from: the emulated compiler's, which run, and the real compilers',
//! which can only be asked about.

use std::ffi::CStr;
use std::io::Write;
use std::slice;

use libloading::Library;
use object::elf::FileHeader64;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::threads::Entry;

const MAGIC: [u8; 4] = *b"EMUL";

pub enum Image {
    Emulated(Library),
    /// A cubin, or an AMD code object.
    Elf(Vec<u8>),
    Ptx(String),
}

/// What an image holds under a name.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub entry: Option<Entry>,
    pub registers: u32,
    pub local_bytes: u32,
}

/// A driver is not told the length of an image, so the image has to hold it.
pub fn wrap(library: &[u8]) -> Vec<u8> {
    [&MAGIC, &(library.len() as u32).to_ne_bytes(), library].concat()
}

impl Image {
    /// # Safety
    /// `start` must be that of a whole image.
    pub unsafe fn read(start: *const u8) -> Self {
        // SAFETY: guaranteed by the caller, and the library is the emulated compiler's.
        unsafe {
            match start.cast::<[u8; 4]>().read() {
                MAGIC => {
                    let length = start.add(4).cast::<u32>().read_unaligned() as usize;
                    let mut file = tempfile::NamedTempFile::new().expect("there is a temporary directory");
                    file.write_all(slice::from_raw_parts(start.add(8), length)).expect("the disk has space");
                    Self::Emulated(Library::new(file.path()).expect("the kernel calls only what is emulated"))
                }
                object::elf::ELFMAG => {
                    let header = start.cast::<FileHeader64<LittleEndian>>().read_unaligned();
                    let sections = header.e_shnum.get(LittleEndian) * header.e_shentsize.get(LittleEndian);
                    let segments = header.e_phnum.get(LittleEndian) * header.e_phentsize.get(LittleEndian);
                    let length = (header.e_shoff.get(LittleEndian) + u64::from(sections))
                        .max(header.e_phoff.get(LittleEndian) + u64::from(segments));
                    Self::Elf(slice::from_raw_parts(start, length as usize).into())
                }
                _ => Self::Ptx(CStr::from_ptr(start.cast()).to_string_lossy().into()),
            }
        }
    }

    /// Only a kernel that is `extern "C"` keeps its name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        let unmeasured = |entry| Kernel { entry, registers: 32, local_bytes: 0 };
        match self {
            // SAFETY: that is the type of the prelude's entries.
            Self::Emulated(library) => unsafe {
                library.get::<*const ()>(name).ok()?;
                Some(unmeasured(Some(
                    **library.get::<*const Entry>(&*format!("emulated_entry_{name}")).ok()?,
                )))
            },
            Self::Ptx(text) => text.contains(&format!(".entry {name}(")).then(|| unmeasured(None)),
            Self::Elf(bytes) => {
                let file = ElfFile64::parse(&**bytes).expect("the image is whole");
                let symbol = file.symbol_by_name(name)?.index().0;
                let [registers, local_bytes] = cubin_resources(&file, symbol)
                    .or_else(|| code_object_resources(&file))
                    .expect("the image says what its kernel takes");
                Some(Kernel { entry: None, registers, local_bytes })
            }
        }
    }
}

/// `.nv.info` has records of a format, an attribute, a size, the function's symbol and a value.
fn cubin_resources(file: &ElfFile64<LittleEndian>, symbol: usize) -> Option<[u32; 2]> {
    const REGISTER_COUNT: u8 = 0x2f;
    const FRAME_SIZE: u8 = 0x11;
    let info = file.section_by_name(".nv.info")?.data().ok()?;
    let value = |attribute| {
        let head = [[4, attribute, 8, 0], (symbol as u32).to_le_bytes()].concat();
        after(info, &head)?.first_chunk().copied().map(u32::from_le_bytes)
    };
    Some([value(REGISTER_COUNT)?, value(FRAME_SIZE)?])
}

/// The note is in MessagePack. This reads its first kernel, and a generated source has only one.
fn code_object_resources(file: &ElfFile64<LittleEndian>) -> Option<[u32; 2]> {
    let note = file.section_by_name(".note")?.data().ok()?;
    let value = |key: &str| match *after(note, key.as_bytes())? {
        [small @ ..0x80, ..] | [0xcc, small, ..] => Some(small.into()),
        [0xcd, high, low, ..] => Some(u16::from_be_bytes([high, low]).into()),
        _ => None,
    };
    Some([value(".vgpr_count")?, value(".private_segment_fixed_size")?])
}

fn after<'a>(bytes: &'a [u8], head: &[u8]) -> Option<&'a [u8]> {
    (0..bytes.len()).find_map(|at| bytes[at..].strip_prefix(head))
}
