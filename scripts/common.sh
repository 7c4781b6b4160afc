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
    [[ $(id -u) -eq 0 ]] || root=(sudo env)
    "${root[@]}" apt-get update -qq
    "${root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}
