# Lists, dictionaries and procedures, for as many rounds as the argument says.
proc collatz {n} {
    for {set steps 0} {$n > 1} {incr steps} {set n [expr {$n % 2 ? 3 * $n + 1 : $n / 2}]}
    return $steps
}

proc round {seed} {
    for {set i 1} {$i <= 300} {incr i} {dict lappend groups [collatz [expr {$i + $seed}]] [format item%04d $i]}
    set text [join [lsort -dictionary [concat {*}[dict values $groups]]] ,]
    return [string length [regsub -all {0+} [string toupper $text] _]]
}

for {set seed 0} {$seed < [lindex $argv 0]} {incr seed} {incr sum [round $seed]}
puts $sum
