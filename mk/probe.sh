#!/usr/bin/env bash
# Finds the compilers and libraries. The Makefile passes its settings in the environment.
#   probe.sh make   prints assignments, each ending in ";;"; PROBLEM is set if no build can work
#   probe.sh info   prints the findings for a person, and fails if no build can work

# The settings are lists of flags, which must be split into words.
# shellcheck disable=SC2086
set -f
mode=$1
problems=()
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT

assign() { [[ $mode != make ]] || printf '%s := %s;;' "$1" "${2//#/\\#}"; }
report() { [[ $mode != info ]] || printf '%-9s %s\n' "$1" "$2"; }
refuse() { problems+=("$2") && report "$1" "UNUSABLE: $2"; }
older_than() { [[ $1 != "$2" && $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$1" ]]; }
prefix_of() { [[ -z $1 ]] || dirname "$(dirname "$1")"; }

# read_header HEADER FLAGS sets header_folder, and loads the macros for `macro` and `dotted`.
read_header() {
    echo "#include <$1>" | $mpicc $CPPFLAGS $2 -E -dD -x c - >"$scratch/header" 2>/dev/null || return
    header_folder=$(sed -n "s|^# *[0-9]* \"\(.*\)/$1\".*|\1|p" "$scratch/header" | head -n 1)
}
macro() { awk -v name="$1" '$1 == "#define" && $2 == name { gsub(/"/, ""); print $3; exit }' "$scratch/header"; }
dotted() { for name; do macro "$name"; done | paste -s -d . -; }

links() {
    [[ -e $scratch/main.o ]] ||
        echo 'int main(void) { return 0; }' | $mpicc -c -x c - -o "$scratch/main.o" 2>"$scratch/errors"
    [[ -e $scratch/main.o ]] && $mpicc $LDFLAGS "$scratch/main.o" $1 -o "$scratch/main" 2>"$scratch/errors"
}

# Other people's headers are exempt from our warnings. Naming /usr/include would break C++.
as_system_headers() {
    for flag in $1; do
        case $flag in
        -I/usr/include) ;;
        -I*) printf -- '-isystem %s ' "${flag#-I}" ;;
        *) printf -- '%s ' "$flag" ;;
        esac
    done
}

# Records where each library is, so that a batch job needs no LD_LIBRARY_PATH.
with_run_paths() {
    for flag in $1; do
        [[ $flag != -L* || $flag =~ ^-L(/usr)?/lib ]] || printf -- '-Wl,-rpath,%s ' "${flag#-L}"
    done
    printf '%s' "$1"
}

# try_flags and try_prefix test one place for $header and $library, and set cflags and libs.
try_flags() {
    cflags=$1 libs=$2
    read_header "$header" "$cflags" && links "$libs"
}

try_prefix() {
    [[ -n $1 && -e $1/include/$header ]] || return
    for folder in "$1/lib64" "$1/lib" "$1/lib/$($mpicc -dumpmachine)"; do
        [[ -d $folder ]] && compgen -G "$folder/lib$library.*" >/dev/null &&
            try_flags "-I$1/include" "-L$folder -l$library" && return
    done
    return 1
}

try_pkg_config() {
    for package in $1; do
        ${PKG_CONFIG:-pkg-config} --exists "$package" 2>/dev/null &&
            try_flags "$(${PKG_CONFIG:-pkg-config} --cflags "$package")" \
                "$(${PKG_CONFIG:-pkg-config} --libs "$package")" && return
    done
    return 1
}

# search NAME PACKAGES [PREFIX...] goes from the most deliberate choice to the least. A conda
# environment comes first only if the MPI compiler is from it, as the two must match.
search() {
    local home=$1_HOME given_cflags=$1_CFLAGS given_libs=$1_LIBS packages=$2 variable prefix
    if [[ -n ${!given_cflags}${!given_libs} ]]; then
        why="$given_cflags and $given_libs do not lead to $header and lib$library"
        try_flags "${!given_cflags}" "${!given_libs:--l$library}"
        return
    elif [[ -n ${!home} ]]; then
        why="$home is ${!home}, which lacks include/$header or a lib$library that links"
        try_prefix "${!home}"
        return
    fi
    why="found no $header with a lib$library that links; load its module, set $home, or run ./bootstrap"
    for variable in "$1_ROOT" "$1_DIR" "EBROOT$1"; do
        try_prefix "${!variable}" && return
    done
    [[ -d $mpi_prefix/conda-meta ]] && try_prefix "$mpi_prefix" && return
    try_pkg_config "$packages" && return
    for prefix in "${@:3}"; do
        try_prefix "$prefix" && return
    done
    try_flags "" "-l$library" || try_prefix "$CONDA_PREFIX"
}

# find_library NAME HEADER LIBRARY PACKAGES MINIMUM VERSION_MACROS [PREFIX...]
# Sets version on success and why on failure.
find_library() {
    header=$2 library=$3
    search "$1" "$4" "${@:7}" || return
    version=$(dotted $6)
    if [[ -n $5 ]] && older_than "$version" "$5"; then
        why="$1 $version in $header_folder is too old: rowgemm needs $5 or later (set $1_HOME)"
        return 1
    fi
    assign "$1_INCLUDES" "$(as_system_headers "$cflags")"
    assign "$1_LINK" "$(with_run_paths "$libs")"
    versions+=" $1-$version" found_cflags+=" $cflags"
}

# GNU libiconv, which many conda environments hold, hides the C library's iconv.h with its own.
find_iconv() {
    if read_header iconv.h "$found_cflags" && [[ -n $(macro _LIBICONV_VERSION) ]]; then
        assign ICONV_LINK "$(with_run_paths "-L$header_folder/../lib -liconv")"
    fi
}

require_library() {
    if find_library "${@:2}"; then
        report "$1" "$version in $header_folder$([[ -z $(macro H5_HAVE_PARALLEL) ]] || echo ' (parallel)')"
    else
        refuse "$1" "$why"
    fi
}

# optional_library LABEL WHAT_IS_LOST NAME ...: the setting NAME is auto, 1 to insist, or 0.
optional_library() {
    why="$3=0"
    if [[ ${!3} != 0 ]] && find_library "${@:3}"; then
        report "$1" "$version in $header_folder"
        assign "HAVE_$3" 1
    elif [[ ${!3} == 1 ]]; then
        refuse "$1" "$3=1, but $why"
    else
        report "$1" "off, so $2 are not read: $why"
    fi
}

mpi_loaded_with() {
    links "-Wl,--no-as-needed $1" &&
        ldd "$scratch/main" 2>/dev/null | awk '$1 ~ /^libmpi(ch|_cray|_gnu[_0-9]*)?\.so/ { print $1, $3 }' | sort
}

# One that was built with another MPI, or has one beside it, would link and then crash.
uses_our_mpi() {
    why="the PT-Scotch in $header_folder comes with another MPI than that of $mpicc (set SCOTCH_HOME)"
    local loaded
    loaded=$(mpi_loaded_with "$(with_run_paths "$libs")") &&
        [[ $(resolved "$loaded") == "$(resolved "$(mpi_loaded_with "")")" ]]
}
resolved() { while read -r _ path; do realpath -q "$path"; done <<<"$1"; }

# Debian has its header in a folder of its own, and the header needs others before it.
find_scotch() {
    local CPPFLAGS="$CPPFLAGS -include stdio.h -include stdint.h -include mpi.h" companions
    why="SCOTCH=0"
    if [[ -z $SCOTCH_CFLAGS$SCOTCH_LIBS$SCOTCH_HOME$SCOTCH_ROOT$SCOTCH_DIR$EBROOTSCOTCH &&
        ! -d $mpi_prefix/conda-meta && -e /usr/include/scotch/ptscotch.h ]]; then
        local SCOTCH_CFLAGS=-I/usr/include/scotch
    fi
    companions="-lscotch -lptscotcherr"
    if [[ $SCOTCH != 0 ]] &&
        find_library SCOTCH ptscotch.h ptscotch "" 7.0 "SCOTCH_VERSION SCOTCH_RELEASE SCOTCH_PATCHLEVEL" &&
        libs+=" $companions" && uses_our_mpi; then
        assign SCOTCH_LINK "$(with_run_paths "$libs")"
        assign HAVE_SCOTCH 1
        report PT-Scotch "$version in $header_folder"
    elif [[ $SCOTCH == 1 ]]; then
        refuse PT-Scotch "SCOTCH=1, but $why"
    else
        assign SCOTCH_LINK ""
        report PT-Scotch "off, so \`rowgemm reorder\` is refused: $why"
    fi
}

find_mpi() {
    mpicc=${MPICC:-$(PATH=${MPI_HOME:+$MPI_HOME/bin:}$PATH${CONDA_PREFIX:+:$CONDA_PREFIX/bin} command -v mpicc)}
    if [[ -z $mpicc ]] || ! read_header mpi.h ""; then
        refuse MPI "found no working ${MPICC:-mpicc}; load an MPI module, set MPICC, or run ./bootstrap"
        return 1
    fi
    local standard name
    standard=$(dotted MPI_VERSION MPI_SUBVERSION)
    name=$(dotted OMPI_MAJOR_VERSION OMPI_MINOR_VERSION OMPI_RELEASE_VERSION)
    name=${name:+Open MPI $name}
    [[ -z $(macro MPICH_VERSION) ]] || name="MPICH $(macro MPICH_VERSION)"
    if older_than "$standard" 3.0; then
        refuse MPI "MPI $standard from $mpicc is too old: rowgemm needs MPI 3.0 or later (set MPICC)"
        return 1
    elif ! links -fopenmp; then
        refuse MPI "$mpicc cannot link an OpenMP program: $(head -n 1 "$scratch/errors")"
        return 1
    fi
    mpi_prefix=$(prefix_of "$(command -v "${mpicc%% *}")")
    versions="${name// /-} $(macro __VERSION__)"
    report MPI "${name:-MPI} (standard $standard) from $mpicc"
    report compiler "$($mpicc --version | head -n 1)"
    assign override\ MPICC "$mpicc"
    assign MPI_INCLUDES "$(as_system_headers "-I$header_folder")"
}

# shellcheck source=mk/probe-cuda.sh
source "$(dirname "$0")/probe-cuda.sh"

if find_mpi; then
    require_library HDF5 HDF5 hdf5.h hdf5 "hdf5-serial hdf5" 1.10 \
        "H5_VERS_MAJOR H5_VERS_MINOR H5_VERS_RELEASE" "$(prefix_of "$(command -v h5cc h5pcc | head -n 1)")"
    require_library Jansson JANSSON jansson.h jansson jansson 2.11 JANSSON_VERSION
    require_library zlib ZLIB zlib.h z zlib 1.2.7 ZLIB_VERSION
    optional_library libarchive ".npz, tar, zip, xz, bzip2 and zstd files" \
        LIBARCHIVE archive.h archive libarchive 3.3.3 ARCHIVE_VERSION_ONLY_STRING
    # Without pkg-config, whose flags could name another HDF5 than ours.
    optional_library matio "MATLAB files before 7.3" MATIO matio.h matio "" 1.5.17 \
        "MATIO_MAJOR_VERSION MATIO_MINOR_VERSION MATIO_RELEASE_LEVEL"
    find_scotch
    assign HOST_VERSIONS "$versions"
    versions=
    find_cuda
    assign CUDA_VERSIONS "$versions"
    if CPPFLAGS="$CPPFLAGS -include stdarg.h -include stddef.h -include stdint.h -include setjmp.h" \
        find_library CMOCKA cmocka.h cmocka cmocka "" ""; then
        report cmocka "in $header_folder"
        assign HAVE_CMOCKA 1
    else
        report cmocka "off, so \`make test\` skips the C unit tests: $why"
    fi
    find_iconv
fi
assign PROBLEM "${problems[0]}"
[[ ${#problems[@]} == 0 ]]
