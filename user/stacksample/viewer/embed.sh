#!/bin/sh
# Prints the C file that holds the page. The arguments are its modules in order; with their imports
# and exports gone they make one script, and need no bundler.
set -eu
here=$(dirname "$0")

script=$(sed -e '/^import .*;$/d' -e '/^import /,/;$/d' -e 's/^export //' "$@")
style=$(cat "$here/page/page.css")

# The page's policy names its one script and its one style sheet by their hashes.
digest() {
    printf '%s' "$1" | sha256sum | cut -c 1-64 | tr a-f A-F | basenc --base16 -d | base64
}

page() {
    while IFS= read -r line; do
        case $line in
        *@POLICY@*)
            printf '<meta http-equiv="Content-Security-Policy" content="%s; %s; %s; %s">\n' \
                "default-src 'none'; base-uri 'none'; form-action 'none'" \
                "connect-src 'self'; img-src data:" \
                "script-src 'sha256-$(digest "$script")'" "style-src 'sha256-$(digest "$style")'"
            ;;
        *@STYLE@*) printf '<style>%s</style>\n' "$style" ;;
        *@SCRIPT@*) printf '<script type="module">%s</script>\n' "$script" ;;
        *) printf '%s\n' "$line" ;;
        esac
    done <"$here/page/page.html"
}

page | sh "$here/../../export/as_array.sh" viewer_page
