#!/usr/bin/env bash
# Installs one program that the tests need as DIR/bin/NAME: install-tool.sh NAME DIR
set -euo pipefail

name=$1
dir=$2
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
mkdir -p "$dir/bin"

from_conda_forge() {
  local package
  case $name in
    etcd | prometheus | actionlint) package=$name ;;
    kube-apiserver | kube-controller-manager) package='kubernetes-server=1.34' ;;
    kubectl) package='kubernetes-client=1.34' ;;
    helm) package=kubernetes-helm ;;
    *) return 1 ;;
  esac
  command -v micromamba >/dev/null || return 1
  local prefix="$dir/conda/${package%%=*}"
  [ -x "$prefix/bin/$name" ] || micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "$package" || return 1
  ln -sf "$prefix/bin/$name" "$dir/bin/$name"
}

# conda-forge's Prometheus comes without promtool. The package is unpacked, not installed, so no service starts.
from_debian() {
  [ "$name" = promtool ] && command -v apt-get >/dev/null || return 1
  (cd "$work" && { apt-get download promtool || apt-get download prometheus; }) >/dev/null 2>&1 || return 1
  dpkg-deb --extract "$work"/*.deb "$work/deb" && install "$work/deb/usr/bin/promtool" "$dir/bin/"
}

# Takes the archive's address and its SHA-256 or SHA-512.
unpack() {
  local bits=$((${#2} * 4)) actual
  curl --fail --silent --show-error --location --retry 3 --output "$work/archive" "$1"
  if command -v "sha${bits}sum" >/dev/null; then actual=$("sha${bits}sum" <"$work/archive"); else actual=$(shasum -a "$bits" <"$work/archive"); fi
  [ "${actual%% *}" = "$2" ] || { echo "$1 does not have the checksum $2" >&2; exit 1; }
  mkdir "$work/files"
  tar -xzf "$work/archive" -C "$work/files"
  install "$(find "$work/files" -type f -name "$name")" "$dir/bin/"
}

# Takes a release's address, an archive in it, and the file in which its makers list the checksum.
unpack_listed() {
  local sum
  sum=$(curl --fail --silent --show-error --location --retry 3 "$1/$3" | grep -F "$2")
  unpack "$1/$2" "${sum%% *}"
}

envtest_checksum() {
  case $os-$arch in
    darwin-amd64) echo d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0 ;;
    darwin-arm64) echo 43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809 ;;
    linux-amd64) echo c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd ;;
    linux-arm64) echo bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903 ;;
    *) echo "no envtest release is known for $os-$arch" >&2; return 1 ;;
  esac
}

from_makers() {
  local sum
  case $name in
    etcd | kube-apiserver | kubectl)
      sum=$(envtest_checksum)
      unpack "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/envtest-v1.34.1-$os-$arch.tar.gz" "$sum" ;;
    helm)
      unpack_listed https://get.helm.sh "helm-v3.19.0-$os-$arch.tar.gz" "helm-v3.19.0-$os-$arch.tar.gz.sha256sum" ;;
    prometheus | promtool)
      unpack_listed https://github.com/prometheus/prometheus/releases/download/v3.5.0 "prometheus-3.5.0.$os-$arch.tar.gz" sha256sums.txt ;;
    actionlint)
      unpack_listed https://github.com/rhysd/actionlint/releases/download/v1.7.7 "actionlint_1.7.7_${os}_$arch.tar.gz" actionlint_1.7.7_checksums.txt ;;
    *) echo "no source is known for $name: put it on the PATH" >&2; exit 1 ;;
  esac
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
from_conda_forge || from_debian || from_makers
