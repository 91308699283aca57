#!/usr/bin/env bash
# Installs the programs that the tests run: into .tools from conda-forge, and a few from the system.
set -euo pipefail
programs=(buf docker-compose etcd grpcurl jq kubernetes-client kubernetes-helm kubernetes-server postgresql redis-server seaweedfs)

installer=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "The tests need ${programs[*]}. Install micromamba, mamba or conda, and this fetches them." >&2
  exit 1
}
action=$([ -d .tools/conda-meta ] && echo install || echo create)
"$installer" "$action" --quiet --yes --prefix "$PWD/.tools" --override-channels --channel conda-forge "${programs[@]}"

missing=()
for pair in chromium:chromium strace:strace ip:iproute2 unshare:util-linux; do
  command -v "${pair%:*}" > /dev/null || missing+=("${pair#*:}")
done
if [ "${#missing[@]}" -gt 0 ]; then
  if [ "$(id -u)" = 0 ] && command -v apt-get > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" > /dev/null
  else
    echo "Some tests will fail until you install: ${missing[*]}" >&2
  fi
fi
