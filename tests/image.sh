#!/bin/sh
# Build the image with buildah, and serve the README's example from it. No engine or registry is
# needed: a Debian 12 made by debootstrap, kept in $ROOTFS, stands in for python:3.11-slim.
set -eu
cd "$(dirname "$0")/.."
ROOTFS=${ROOTFS:-build/debian}
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; wait; rm -rf "$work"' EXIT
chmod a+rx "$work"
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
buildah="buildah --root $work/store --runroot $work/run --storage-driver vfs"

if [ ! -e "$ROOTFS/usr/bin/python3" ]; then
    mkdir -p "$ROOTFS"
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$ROOTFS"
fi
rm -f "$ROOTFS"/var/cache/apt/archives/*.deb "$ROOTFS"/var/lib/apt/lists/*_*
ln -sf python3 "$ROOTFS/usr/bin/python"
trusted=/etc/ssl/certs/ca-certificates.crt # This machine's, in case it reaches PyPI by a proxy.
cp "$trusted" "$ROOTFS$trusted"
base=$($buildah from scratch)
$buildah add --quiet "$base" "$ROOTFS" /
$buildah config --env PATH=/usr/sbin:/usr/bin --env "PIP_CERT=$trusted" "$base"
$buildah commit --quiet --rm "$base" localhost/base

$buildah build --pull-never --build-arg BASE=localhost/base --tag localhost/resight .
$buildah images

port=$(python3 -c "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
install -d -o 10001 "$work/data"
container=$($buildah from --pull-never localhost/resight)
$buildah run --volume "$work/data:/data" "$container" \
    resight serve --host 127.0.0.1 --port "$port" &
server=$!
url=http://127.0.0.1:$port
call() { curl --noproxy '*' --silent --fail "$@"; }
call --retry 120 --retry-delay 1 --retry-all-errors "$url/readyz"
key="Authorization: Bearer $(cat "$work/data/first.key")"
call -H "$key" -o /dev/null "$url/v1/cameras/door/sightings" \
    -F images=@examples/door-1.png -F images=@examples/door-2.png -F images=@examples/door-3.png
call -H "$key" "$url/v1/search" -F images=@examples/yard-2.png -F camera=yard -F limit=1 |
    python3 -c "import json, sys; assert json.load(sys.stdin)['fused']['matches'][0]['sighting']['id'] == 2"
$buildah run "$container" python -c "import app.clients.frigate.bridge, offline.evaluation.report, psycopg"
install -d -g 10001 -m 2750 "$work/cameras"
(umask 027 && echo '[cameras]' >"$work/cameras/cameras.toml")
$buildah run --volume "$work/cameras:/etc/cameras:ro" "$container" cat /etc/cameras/cameras.toml
printf '\nThe image served the example.\n'
