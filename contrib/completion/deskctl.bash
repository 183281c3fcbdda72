# shellcheck shell=bash
# Bash completion for deskctl. Verbs, options and operands are read from its help, so there is no list to keep up.

# Prints the ids or names that a placeholder in the help, such as DESKTOP|STATE, stands for.
_deskctl_resources() {
    local list lists=()
    [[ $1 == *DESKTOP* || $1 == ID* ]] && lists+=(list)
    [[ $1 == *STATE* || $1 == ID* ]] && lists+=(states)
    [[ $1 == ASIDE* ]] && lists+=(aside)
    [[ $1 == *IMAGE* ]] && lists+=(images)
    [[ $1 == *WORKSPACE* ]] && lists+=(workspaces)
    [[ $1 == *RUN* ]] && lists+=(runs)
    [[ $1 == EPISODE* ]] && lists+=(episodes)
    for list in "${lists[@]}"; do
        timeout 2 "$program" "${connection[@]}" "$list" 2>/dev/null | awk 'NR > 1 { print $1 }'
    done
}

# Offers the lines of stdin. `compgen -W` would expand them.
_deskctl_offer() {
    local line
    while IFS= read -r line; do
        [[ $line && $line == "$current"* ]] && COMPREPLY+=("$line")
    done
    return 0
}

_deskctl_value() {
    case $1 in
    PATH | FILE | SCRIPT | DIR) compopt -o default 2>/dev/null ;;
    [a-z]*'|'*) _deskctl_offer <<<"${1//|/$'\n'}" ;;
    *) _deskctl_offer < <(_deskctl_resources "$1") ;;
    esac
}

# Prints the placeholder of an option's value, or nothing for a flag.
_deskctl_placeholder() {
    awk -F '  +' -v option="$1" '$2 ~ /^-/ {
        count = split($2, parts, /,? /)
        if (parts[count] !~ /^-/ && (parts[1] == option || parts[2] == option)) print parts[count]
    }' <<<"$help"
}

_deskctl() {
    local program=$1 current=$2 verb='' operands=0 value_at=-1 placeholder='' connection=() help verbs word i
    help=$("$program" --help 2>/dev/null) || return
    verbs=$(sed -nE '/^Global options/q; s/^  ([a-z][a-z-]*( [a-z][a-z-]*)?) .*/\1/p' <<<"$help")
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == -- ]]; then
            return
        elif [[ $word =~ ^[=:]+$ ]]; then
            # Bash splits a value such as example.com:8080 here. What follows is the rest of it, and no operand.
            [[ $placeholder ]] || ((i - 1 != value_at)) || placeholder=REST
        elif [[ $placeholder ]]; then
            [[ ${connection[*]: -1} == --@(socket|workspace) ]] && connection+=("$word")
            placeholder='' value_at=$i
        elif [[ $word == -* ]]; then
            placeholder=$(_deskctl_placeholder "$word")
            [[ $word == --@(socket|workspace) ]] && connection+=("$word")
            [[ $word == --@(image|state|workspace|run) ]] && placeholder=${word^^}
        elif [[ $'\n'$verbs$'\n' == *$'\n'"${verb:+$verb }$word"[$' \n']* ]]; then
            verb=${verb:+$verb }$word
            # shellcheck disable=SC2086 # a verb may be two words
            help=$("$program" $verb --help 2>/dev/null)
        else
            operands=$((operands + 1))
        fi
    done

    if [[ $placeholder ]]; then
        [[ ${connection[*]: -1} == --* ]] && unset 'connection[-1]'
        _deskctl_value "$placeholder"
    elif [[ $current == -* ]]; then
        _deskctl_offer < <(sed -nE 's/^ +(-., )?(--[a-z-]+) .*/\2/p' <<<"$help")
    else
        ((operands)) || _deskctl_offer < <(sed -nE "s/^${verb:+$verb }([a-z-]+).*/\1/p" <<<"$verbs" | sort -u)
        local usage
        read -ra usage < <(sed -nE '1s/.*\[OPTION\.\.\.\]//p' <<<"$help" | tr -d '[]')
        [[ $verb && ${usage[*]} ]] || return 0
        placeholder=${usage[operands]-}
        [[ ! $placeholder && ${usage[-1]} == *... ]] && placeholder=${usage[-1]}
        [[ $placeholder == NAME* && $verb == @(image @(set|export|delete)|workspace !(create)) ]] && placeholder=${verb^^}
        # Any number of the first operand may come before the last.
        if [[ ${usage[0]} == *... && ${usage[1]-} ]]; then
            placeholder=${usage[0]}
            _deskctl_value "${usage[1]}"
        fi
        [[ $placeholder == NAME && $verb == publish ]] && placeholder=IMAGE
        _deskctl_value "$placeholder"
    fi
}

complete -F _deskctl deskctl
