# Text, hashes and sorting, for as many rounds as the argument says.
use strict;

my $sum = 0;
for my $round (1 .. $ARGV[0]) {
    my $text = join ' ', map { sprintf 'word%d=%x', ($_ * $round) % 397, $_ } 1 .. 2000;
    my %seen;
    $seen{$1} += hex $2 while $text =~ /(\w+)=(\w+)/g;
    my @keys = sort { $seen{$a} <=> $seen{$b} or $a cmp $b } keys %seen;
    $text =~ s/word(\d)/<$1>/g;
    $sum += length($text) + $seen{ $keys[-1] } + split / /, $text;
}
print "$sum\n";
