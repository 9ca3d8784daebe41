#!/usr/bin/env bash
# Fetches the servers and libraries that tests use, where it can. A test whose tool is still
# missing skips, and says how to install it.
set -u
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/bin:$PATH:/sbin:/usr/sbin"

packages=()
ldconfig -p 2>/dev/null | grep -q libOSMesa || packages+=(libosmesa6)
ldconfig -p 2>/dev/null | grep -q libEGL_mesa || packages+=(libegl1 libegl-mesa0 libgl1-mesa-dri)
# Debian starts a server as a service when it is installed, so that is left to containers and CI.
if [ "$(id -u)" = 0 ] || [ -n "${CI:-}" ]; then
  command -v redis-server >/dev/null || packages+=(redis-server)
  command -v promtool >/dev/null || packages+=(prometheus)
  command -v openssl >/dev/null || packages+=(openssl)
fi
if [ ${#packages[@]} -gt 0 ] && command -v apt-get >/dev/null; then
  root=()
  [ "$(id -u)" = 0 ] || root=(sudo -n)
  echo "Installing ${packages[*]}"
  { "${root[@]}" apt-get update -qq &&
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null; } ||
    echo "Could not. Run: sudo apt-get install ${packages[*]}"
fi

programs=()
for pair in kube-apiserver:kubernetes-server etcd:etcd kubectl:kubernetes-client \
  kustomize:kustomize redis-server:redis-server weed:seaweedfs; do
  command -v "${pair%:*}" >/dev/null || programs+=("${pair#*:}")
done
if [ ${#programs[@]} -gt 0 ] && command -v micromamba >/dev/null; then
  echo "Installing ${programs[*]} into .tools"
  [ -d .tools/conda-meta ] && verb=install || verb=create
  micromamba "$verb" -y -q -p "$PWD/.tools" -c conda-forge "${programs[@]}" || echo "Could not."
fi
exit 0
