"""The numbers by which the caller decides, each with its unit and its reason. What users set is in `settings`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    # Noise
    trimmed_tiles: float = 0.05  # share of the genome, left out of each rate since variants may lie there
    collapsed_depth: int = 4  # times the usual depth, from which reads are a repeat's, and set no rate
    least_noise: float = (
        0.002  # share of reads taken to be clipped or discordant by accident, however clean the library
    )
    alike_tails: float = 0.1  # share of the stray tails over a place that may read alike
    homopolymer: int = 12  # equal bases, from which on a cluster may lose its phase
    slip_reach: int = 40  # bases past such a run within which the read is then clipped
    hairpin_loop: int = 50  # bases; a molecule folds back within so few at a palindrome, in any library
    hairpin_chance: float = 0.03  # share of the molecules over such a place that may do so
    poor_library: float = 0.03  # share of reads with one artefact at which the user is warned; 0.01 is usual
    split_long_reads: float = 0.15  # the same for chimeras among long reads, many of which a true event splits
    noisy_reads: float = 0.05  # edits for each base from which long reads have bursts of errors as long as an event
    site_surprise: int = 17  # Phred by which a clip site must stand out to be assembled; some 1% of stray clips do
    long_clip: float = 0.15  # of a read; a mapper bridges a small indel that lies further from the end
    same_clip: int = 2  # bases by which an error beside a break moves a clip
    noise_quality: int = 40  # Phred; a genome has some 10,000 places in each Mb at which noise can pile up
    written_quality: int = 40  # Phred under which a filtered call is only counted, not written

    # Discovery
    assembly_reads: int = 1500  # reads assembled at a locus; of more, a sample does as well
    seed_reads: int = 40  # reads of one clip site that may start an assembly
    assemblies_per_site: int = 4  # assemblies; a site has few alleles
    locus_length: int = 1000  # bases; clip sites this near share their reads
    fragment_anchor: int = 30  # bases past a site that tie a fragment to that side
    short_read: int = 60  # bases; mappers leave a shorter read unmapped rather than clip it
    small_genome: int = 20_000_000  # bases; up to here all of it is searched for unclipped reads
    rescued_tail: int = 10  # bases past the break that unmapped reads must share
    longest_assembly: int = 20_000  # bases of new sequence; bounds the walk through unmapped reads
    unmapped_reads: int = 2_000_000  # reads; an index of more takes too much memory
    kmer_hits: int = 40  # places at which a k-mer is followed; a repeat needs no more
    chained_matches: int = 80  # matches, near and far each; chaining is quadratic in them
    late_start: int = 20  # bases by which another copy's match may start later
    jump_cost: float = 8.0  # score, so that a chance match is not worth a jump
    distance_cost: float = 0.75  # score for each doubling of a jump: near events are likelier
    away_cost: float = 6.0  # score for starting away from where the reads were mapped
    same_site: int = 60  # bases between facing ends that are the two sides of one insertion
    shortest_tail: int = 20  # bases of unknown sequence; fewer may be sequencing errors
    shortest_anchor: int = 30  # bases that must match at the locus, or the reads belong elsewhere
    listed_copies: int = 50  # other places that are kept for a flank in a repeat
    uneven_assembly: int = 8  # ratio of read depths beyond which two parts are different molecules
    split_gain: int = 8  # score by which a split alignment must beat an unsplit one
    split_part: int = 10  # score of each of its parts; less is chance
    chance_match: int = 9  # bases that may match by chance beside untemplated ones
    same_junction: int = 8  # bases by which two assemblies of one junction may disagree
    clip_share: float = 0.1  # of min_allele_fraction times depth, in reads clipped at one base
    clip_cluster: int = 60  # bases in which clips may be of one break, given homology
    pair_share: float = 0.25  # of min_allele_fraction times depth, in discordant pairs
    unsure_pair_span: int = 1_000_000  # bases; an unsure mate so near its read seldom lies there by chance
    unique_margin: int = 5  # score by which a flank must beat its other places: one mismatch

    # Direct repeats
    longest_homology: int = 20_000  # bases; bounds the search along a long repeat
    long_homology: int = 30  # bases from which few reads span both copies
    repeat_identity: int = 30  # identical bases in which two copies can recombine
    repeat_period: int = 20  # bases; fragment lengths cannot show a smaller unit
    repeat_junctions: int = 10  # junctions proposed for one array; its units are alike
    length_sigmas: float = 3.5  # standard deviations of mean fragment length that earn a closer look
    length_fragments: int = 4  # fragments; the mean of fewer is not normally distributed
    length_quality: int = 40  # Phred; high, since every repeat of the genome is tested
    length_outliers: float = 0.01  # share of fragments whose length fits neither allele
    shortest_flanking_repeat: int = 250  # bases; a shorter one would have left split reads
    longest_flanking_repeat: int = 8000  # bases searched beside a gain or a loss; covers a retrotransposon

    # Genotyping
    allele_margin: int = 6  # bases past a break, and score over the other allele; beats one error
    few_inserted: int = 25  # bases; so few do not tell one junction from another
    fragment_margin: int = 15  # bases; a mapper clips a shorter overhang, or forces it to match
    target_site: int = 16  # bases that a mobile element usually duplicates, at most
    enough_depth: int = 500  # reads deep; of more, a share is realigned
    read_score: int = 24  # score that a read needs on an allele; less is chance
    mate_slack: int = 15  # score; the sample's copy of a repeat differs from the reference's
    wrong_allele: float = 0.02  # share of fragments that seem to be of an allele that the sample lacks
    chance_junction: float = 0.001  # share of fragments that hold a given junction by accident

    # Depth
    least_depth: float = 0.5  # reads deep; below it depth says nothing about copy number
    low_depth: int = 4  # reads deep; below it many variants are missed, so the user is warned
    segment_sigmas: float = 5.5  # standard deviations between segments; chance in a genome stays below
    guided_sigmas: int = 3  # standard deviations, where a junction says where to look
    span_sigmas: float = 4.5  # standard deviations of a gap in the fragments' cover
    targeted_gaps: int = 5  # separate targets; fewer may be real gains and losses
    plasmid_level: float = 2.5  # times the genome's depth that makes a short contig a plasmid
    organelle_level: int = 6  # and any contig an organelle; no aneuploidy goes as high
    large_chromosome: int = (
        50_000_000  # bases; beside such a one, a short contig is a scaffold, an organelle or a virus
    )
    ordinary_share: float = (
        0.15  # of a contig at the genome's depth, which makes the rest a collapsed repeat, no plasmid
    )
    alternate_share: float = 0.1  # of the genome's depth; a deeper ALT contig has taken its chromosome's reads
    alternate_reach: int = 2500  # bases from a k-mer that both share; at 4% of differences such k-mers lie as far apart
    unaware_share: float = 0.2  # of the ALT contigs with reads, above what their new sequence explains
    y_present: float = 0.15  # of the autosomes' depth; X's reads give a female's Y less, and a male's has half
    one_x: float = 0.75  # of the autosomes' depth: between one copy and two
    ploidy_conflict: float = 0.6  # copies between a given ploidy and the depth, at which the user is warned
    long_segment: int = 10_000_000  # bases over which waves of depth even out, so that a small change counts
    least_change: float = 0.05  # share of the normal depth; bias is not corrected more exactly
    target_depth: int = 10  # reads deep, and times the depth between targets; sparse reads never pile up so
    target_share: float = 0.4  # of the genome; if less is covered, the reads are targeted
    mate_pair_share: float = 0.05  # of the reads; more with a distant mate nearby are a lane of mate pairs
    conflict_sigmas: int = 4  # standard deviations by which depth must contradict a deletion; one in 30,000 by chance
    shortest_chromosome: int = 150_000  # bases; yeast's smallest has 230,000
    least_depth_change: float = 0.3  # share of the expected change under which depth contradicts a call

    # Events
    insertion_site: int = 100  # bases that may be lost or doubled where something is inserted
    added_bases: int = 5  # untemplated ones that make a short duplication an insertion; fewer may be a substitution
    shortest_replacement: int = 100  # bases, if the length stays; between strains, shorter ones are common
    unrelated_edits: float = 0.45  # for each base; random sequences differ by over a half
    reciprocal_scar: int = 1000  # bases that may be lost or doubled at a reciprocal event's breaks
    longest_flank_loss: int = 1_000_000  # bases; more than a scar must show in depth too
    nearer_copy: int = 4  # times nearer than the next copy of a repeat; most inversions are short
    longest_copy: int = 100_000  # bases of an inserted copy of unique sequence
    written_tip: int = 300  # bases of either end of an insertion that was not assembled whole
    longest_element: int = 20_000  # bases of a mobile element
    same_event: int = 20  # bases by which two samples may place one event apart
    same_length: float = 0.8  # ratio of the lengths that two samples give one event
    uneven_junctions: int = 20  # ratio of the support of two junctions that are one event
    uneven_flanks: int = 5  # the same where only their position ties them together

    # Filters
    strand_reads: int = 6  # split reads; so many run one way by chance once in 64
    strand_share: float = 0.9  # of the split reads, that run one way
    stuck_share: float = 0.75  # of the bases past a break that are one letter, where a cluster has lost its phase
    amplicon_fragments: int = 20  # fragments; more at one place are an amplicon's, not PCR duplicates
    depth_only_sigmas: int = 8  # standard deviations; depth has heavier tails than a normal curve
    depth_only_bases: int = 2000  # usable bases; waves of depth are shorter
    empty_bases: int = 300  # usable bases of a loss with hardly any reads, which no wave explains
    paralogue_divergence: float = 0.012  # differences for each base, beyond twice the sample's own rate
    family_copies: int = 5  # other places for the flanks of a junction in a satellite or a family of elements
    satellite_reach: int = 5000  # bases either side of a break; a minisatellite fills only a small part of that
    satellite_share: float = 0.5  # of the k-mers there that recur; a cluster of Alus seldom has a fifth
    minor_share: float = 0.3  # of the fragments there; a copy that the reference lacks gives fewer
    sole_share: float = 0.8  # of the fragments, from which on the sample is taken to lack the reference allele
    clean_share: float = 0.15  # of the fragments; a heterozygous event at low depth seldom has fewer
    short_flank: int = 60  # bases; a shorter flank in a repeat may be any copy's
    longest_target_site: int = 100  # bases; a longer duplication at an insertion is suspect
    flank_excess: int = 5  # bases beyond the target site that show a flank to go on
    beside_break: int = 20  # bases from a break in which a homopolymer or a gap explains it
    expected_reads: int = 6  # reads whose absence is no accident
    compared_bases: int = 40  # bases past a break on which two junctions are compared
    same_break: int = 20  # bases between two calls of one break
    array_alleles: int = 2  # overlapping calls in one tandem array; more are pieces of its two alleles
    shared_reads: float = 0.75  # share of a call's split reads that better calls must hold
    control_share: float = 0.2  # of the sample's allele fraction; less is a tumour's trace in its normal


LIMITS = Thresholds()
