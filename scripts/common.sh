# Shared by the scripts in this folder.
# shellcheck shell=bash

# The same folder that `simulate` searches. PostgreSQL cannot run from root's private home.
if [[ $(id -u) -eq 0 ]]; then
    cache=/var/cache/ordersim
else
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/ordersim
fi
cache=${SIMULATE_CACHE:-$cache}

# Builds it together with the tests, since building it alone would compile most crates a second time.
simulate() {
    cargo test --release --locked --no-run --quiet >&2 || return
    "${CARGO_TARGET_DIR:-target}/release/simulate" "$@"
}

has_conda() {
    command -v micromamba >/dev/null || command -v conda >/dev/null
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local folder=$1 action=create conda
    shift
    conda=$(command -v micromamba || command -v conda)
    [[ -d $folder/conda-meta ]] && action=install
    "$conda" "$action" --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
}

# debian_install PACKAGE...
debian_install() {
    if ! command -v apt-get >/dev/null; then
        echo "Install micromamba, or install these yourself: $*" >&2
        return 1
    fi
    local root=(env)
    if [[ $(id -u) -ne 0 ]]; then
        root=(sudo env)
        sudo true 2>/dev/null || {
            echo "Without sudo, install micromamba, or have these installed: $*" >&2
            return 1
        }
    fi
    "${root[@]}" apt-get update -qq
    "${root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# install_package FOLDER CONDA_PACKAGE DEBIAN_PACKAGE
install_package() {
    if has_conda; then conda_install "$cache/$1" "$2"; else debian_install "$3"; fi
}

# maven_install FOLDER GROUP ARTIFACT VERSION puts it and all that it needs in FOLDER/lib.
maven_install() {
    PATH=$PATH:$cache/java/bin
    command -v javac >/dev/null || install_package java openjdk=17 default-jdk-headless
    command -v mvn >/dev/null || install_package java maven maven
    mkdir -p "$1"
    cat >"$1/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ordersim</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>$2</groupId><artifactId>$3</artifactId><version>$4</version>
  </dependency></dependencies>
</project>
POM
    # Under another name until it is whole.
    mvn --quiet --batch-mode --file "$1/pom.xml" dependency:copy-dependencies -DoutputDirectory=partial
    rm -rf "${1:?}/lib"
    mv "$1/partial" "$1/lib"
}
