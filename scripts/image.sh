#!/usr/bin/env bash
# image.sh [BUILDAH_FLAG...]: builds localhost/minrisk and tests it. Requires root, but neither a
# container engine nor an image registry: the base image is built from Debian packages, and the
# build stage uses the GCC and CMake installed in build/tools.
set -euo pipefail

readonly BASE=localhost/minrisk-base IMAGE=localhost/minrisk

podman image exists "$BASE" || mmdebstrap --variant=minbase bookworm - | podman import - "$BASE"
# Only Docker's image format preserves the health check.
buildah build --pull-never --layers --isolation chroot --format docker \
  --build-arg BASE="$BASE" --build-arg BUILD_BASE="$BASE" \
  --volume "$PWD/build/tools:/src/build/tools:ro" --tag "$IMAGE" "$@" .

inspect_image() { buildah inspect --type image --format "$1" "$IMAGE"; }
[[ $(inspect_image '{{.Docker.Config.Entrypoint}}') == '[minrisk-server]' ]]
[[ $(inspect_image '{{.Docker.Config.Healthcheck.Test}}') == '[CMD minrisk-ready]' ]]

container=$(buildah from --pull-never "$IMAGE")
trap 'buildah rm "$container" >/dev/null' EXIT

volumes=(--volume "$PWD/scripts:/mnt/scripts:ro" --volume "$PWD/examples:/mnt/examples:ro")
[[ ! -d ../shared/data ]] || volumes+=(--volume "$(realpath ../shared/data):/shared/data:ro")

# buildah preserves the image's declared volume between runs.
for step in first_run restart; do
  buildah run --isolation chroot --workingdir /mnt "${volumes[@]}" \
    "$container" scripts/image_test.sh "$step"
done
printf '\n%s is built and passed its test.\n' "$IMAGE"
