#!/usr/bin/env bash
# Usage: package.sh PROGRAM FOLDER. Makes a Debian package of the program, in the folder.
set -euo pipefail
program=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
documents=$root/usr/share/doc/headrace
version=$("$program" --version | cut -d ' ' -f 2)
umask 022

# Each command's own help, so that the manual page never differs from it.
describe_commands() {
    local command
    for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        printf '.SS %s\n.nf\n' "$command"
        "$program" "$command" --help | sed -e 's/\\/\\e/g; s/-/\\-/g; s/^/\\\&/' \
            -e "s/'/\\\\(aq/g" -e 's/`/\\(ga/g'
        echo .fi
    done
}

install -D --strip "$program" "$root/usr/bin/headrace"
install -D -m 644 -t "$root/lib/systemd/system" packaging/headrace.service
install -D -m 644 -t "$root/etc/headrace" packaging/headrace.yaml
install -D -m 644 -t "$documents" README.md CHANGELOG.md
install -m 644 LICENSE "$documents/copyright"
cp -r docs "$documents/"
# The program embeds the console's libraries.
install -D -m 644 /usr/share/doc/libjs-codemirror/copyright "$documents/licences/codemirror"
install -D -m 644 /usr/share/doc/libjs-chart.js/copyright "$documents/licences/chart.js"

describe_commands >"$work/commands"
mkdir -p "$root/usr/share/man/man1"
sed -e "s/@VERSION@/$version/" -e "/@COMMANDS@/{r $work/commands" -e 'd}' packaging/headrace.1.in |
    gzip -9n >"$root/usr/share/man/man1/headrace.1.gz"

install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm}
install -m 644 -t "$root/DEBIAN" packaging/debian/conffiles
# dpkg-shlibdeps insists on a debian/control in its working folder.
install -D /dev/null "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/headrace)
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@LIBRARIES@/${libraries#*=}/" packaging/debian/control >"$root/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$folder"
