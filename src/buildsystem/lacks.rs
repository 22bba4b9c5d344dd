//! How what an upstream installs falls short of Debian's packages.

use std::collections::BTreeSet;

/// With none, the upstream is well behaved. All but `Layout` are mended by a few lines of debian/.
pub type Lacks = BTreeSet<Lack>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Soversion,
    /// Its libraries go to usr/lib.
    MultiarchLibraries,
    PkgConfig,
    /// Its .pc file has another name than the profiles give.
    PkgConfigName,
    CmakeConfig,
    /// Its CMake config goes to cmake/NAME in usr/share or usr/lib.
    MultiarchCmakeConfig,
    /// Its CMake config goes to NAME in usr/share or usr/lib.
    CmakeFolder,
    /// Anything else. Only the add-on mends that.
    Layout,
}

impl Lack {
    /// As debian/inventory spells them.
    pub const NAMES: [(Self, &str); 8] = [
        (Self::Soversion, "soversion"),
        (Self::MultiarchLibraries, "multiarch-libraries"),
        (Self::PkgConfig, "pkg-config"),
        (Self::PkgConfigName, "pkg-config-name"),
        (Self::CmakeConfig, "cmake-config"),
        (Self::MultiarchCmakeConfig, "multiarch-cmake-config"),
        (Self::CmakeFolder, "cmake-folder"),
        (Self::Layout, "layout"),
    ];

    /// Those of the candidates that hold. `Layout` stands alone, since the add-on mends all the rest too.
    pub fn those_of<const N: usize>(candidates: [(Self, bool); N]) -> Lacks {
        let lacks = Lacks::from_iter(candidates.into_iter().filter(|it| it.1).map(|it| it.0));
        // What upstream writes of usr/lib would have to be mended.
        let names_flat_folder = lacks.contains(&Self::MultiarchLibraries)
            && !(lacks.contains(&Self::PkgConfig) && lacks.contains(&Self::CmakeConfig));
        match lacks.contains(&Self::Layout) || names_flat_folder {
            true => [Self::Layout].into(),
            false => lacks,
        }
    }
}
