# shellcheck shell=bash disable=SC2207
# Completes tracekit's commands in bash. Subcommands, options and choices are read from the command
# itself, so they are those of the installed version.

# Prints each spelling of each option, and the name of its argument if it has one.
_tracekit_options() {
    local line name
    local pattern='^ {2,6}(-[^ ,]+(, -[^ ,]+)*)( ([^ ]+))?(  |$)'
    "$@" --help 2>/dev/null | while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        for name in ${BASH_REMATCH[1]//,/}; do
            echo "$name ${BASH_REMATCH[4]}"
        done
    done
}

_tracekit_subcommands() {
    "$1" --help 2>/dev/null |
        sed -nE '/^$/q; s/^(Usage:| {6}) [a-z-]+ ([a-z]+)( .*)?$/\2/p' | sort -u
}

# The parser lists the choices when it refuses a value. With --help, nothing else can happen.
_tracekit_choices() {
    "$@" '?' --help 2>&1 |
        sed -nE "s/.* takes (([[:alnum:]_-]+(, | or ))+[[:alnum:]_-]+), not '\?'.*/\1/p" |
        sed -E 's/, | or / /g'
}

# ARGUMENT-NAME COMMAND [SUBCOMMAND] OPTION
_tracekit_value() {
    local argument=$1
    shift
    case $argument in
    FILE) _filedir ;;
    PATH) _filedir -d ;;
    PID*) _pids ;;
    USER) COMPREPLY=($(compgen -u -- "$cur")) ;;
    *) COMPREPLY=($(compgen -W "$(_tracekit_choices "$@")" -- "$cur")) ;;
    esac
}

_tracekit() {
    local cur prev words cword split index name argument names=()
    _init_completion -s || return
    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} = -- ]]; then
            _command_offset $((index + 1))
            return
        fi
    done

    local command=("${words[0]/#\~\//$HOME/}") subcommands
    subcommands=$(_tracekit_subcommands "${command[0]}")
    if ((cword > 1)) && [[ $'\n'$subcommands$'\n' = *$'\n'"${words[1]}"$'\n'* ]]; then
        command+=("${words[1]}")
    fi
    while read -r name argument; do
        names+=("$name")
        if [[ $name = "$prev" && $argument ]]; then
            _tracekit_value "$argument" "${command[@]}" "$name"
            return
        fi
    done < <(_tracekit_options "${command[@]}")

    if [[ $split = true ]]; then
        return
    elif [[ $cur != -* && $subcommands ]] && ((cword == 1)); then
        COMPREPLY=($(compgen -W "$subcommands" -- "$cur"))
    elif [[ $cur != -* ]] && ((${#command[@]} > 1)); then
        _filedir
    else
        COMPREPLY=($(compgen -W "${names[*]}" -- "$cur"))
    fi
}

complete -F _tracekit iotop-bpf flow stacksample linetime walltime
