"""The fields of `pipeline.config`, with their types and defaults.

It covers more than we can run, so that a config which needs something we lack is refused by name, and
is not taken for a misspelt one. `model`, `training` and `pipeline` say what takes effect.
"""

from params.text_proto import Schema

_PIPELINE = """
    Pipeline:
        model:DetectionModel  train_config:TrainConfig  train_input_reader:InputReader
        eval_config:EvalConfig  eval_input_reader:[InputReader]  graph_rewriter:GraphRewriter
    DetectionModel:  model(ssd:Ssd faster_rcnn:FasterRcnn experimental_model:ExperimentalModel)
    ExperimentalModel:  name:string
    GraphRewriter:  quantization:Quantization
    Quantization:  delay=500000  weight_bits,activation_bits=8  symmetric=false

    InputReader:
        name,label_map_path=""  max_number_of_boxes=100  shuffle,drop_remainder=true
        input_reader(tf_record_input_reader:TfRecordInputReader external_input_reader:Empty)
        num_epochs:uint=0  sample_1_of_n_examples:uint=1  sample_from_datasets_weights:[float]
        shuffle_buffer_size:uint=2048  filenames_shuffle_buffer_size:uint=100  num_readers:uint=64
        num_parallel_batches:uint=8  num_prefetch_batches=2  read_block_length:uint=32
        queue_capacity:uint=2000  min_after_dequeue:uint=1000  prefetch_size:uint=512
        num_parallel_map_calls:uint=64
        num_additional_channels=0  num_keypoints:uint=0  keypoint_type_weight:[float]
        load_instance_masks,load_multiclass_scores,load_context_features,load_context_image_ids=false
        load_dense_pose,load_track_id,load_keypoint_depth_features=false
        use_display_name,include_source_id,expand_labels_hierarchy,use_keypoint_label_map=false
        mask_type:MaskType=NUMERICAL_MASKS  input_type:InputType=TF_EXAMPLE  frame_index=-1
    TfRecordInputReader:  input_path:[string]
    Empty:
    MaskType = DEFAULT NUMERICAL_MASKS PNG_MASKS
    InputType = INPUT_DEFAULT TF_EXAMPLE TF_SEQUENCE_EXAMPLE

    EvalConfig:
        batch_size:uint=1  metrics_set:[string]  use_moving_averages,use_dummy_loss_in_eval=false
        num_visualizations:uint=10  min_score_threshold=0.5  max_num_boxes_to_visualize=20
        retain_original_images,image_classes_field_map_empty_to_ones=true
        include_metrics_per_category,all_metrics_per_category,skip_predictions_for_unlabeled_class=false
        num_examples:uint=5000  eval_interval_secs:uint=300  max_evals:uint=0
        visualization_export_dir,eval_master,export_path=""  groundtruth_box_visualization_color="black"
        save_graph,ignore_groundtruth,eval_instance_masks,skip_scores,skip_labels=false
        visualize_groundtruth_boxes,keep_image_id_for_visualization_export=false
        retain_original_image_additional_channels,force_no_resize=false
        recall_lower_bound=0.0  recall_upper_bound=1.0  super_categories:[SuperCategory]
        parameterized_metric:[ParameterizedMetric]  keypoint_edge:[KeypointEdge]
    SuperCategory:  key,value:string
    ParameterizedMetric:  coco_keypoint_metrics:KeypointMetrics
    KeypointMetrics:  class_label:string  keypoint_label_to_sigmas:[KeypointSigma]
    KeypointSigma:  key:string  value:float
    KeypointEdge:  start,end:int
"""

_TRAINING = """
    TrainConfig:
        batch_size:uint=32  num_steps:uint=0  optimizer:Optimizer  gradient_clipping_by_norm=0.0
        data_augmentation_options:[Augmentation]  update_trainable_variables,freeze_variables:[string]
        fine_tune_checkpoint,fine_tune_checkpoint_type=""  fine_tune_checkpoint_version:CheckpointVersion=V1
        from_detection_checkpoint,load_all_detection_checkpoint_vars=false
        add_regularization_loss,unpad_groundtruth_tensors,run_fine_tune_checkpoint_dummy_computation=true
        use_bfloat16,summarize_gradients,retain_original_images=false
        merge_multiple_label_boxes,use_multiclass_scores,sync_replicas=false
        keep_checkpoint_every_n_hours=10000.0  max_number_of_boxes=100  bias_grad_multiplier=0.0
        startup_delay_steps=15.0  replicas_to_aggregate=1
        batch_queue_capacity=150  num_batch_queue_threads=8  prefetch_queue_capacity=5
    CheckpointVersion = UNKNOWN V1 V2

    Optimizer:
        optimizer(rms_prop_optimizer:RmsProp momentum_optimizer:Momentum adam_optimizer:Adam)
        use_moving_average=true  moving_average_decay=0.9999
    RmsProp:  learning_rate:LearningRate  momentum_optimizer_value,decay=0.9  epsilon=1.0
    Momentum:  learning_rate:LearningRate  momentum_optimizer_value=0.9
    Adam:  learning_rate:LearningRate  epsilon=1e-8
    LearningRate:
        learning_rate(
            constant_learning_rate:ConstantRate  exponential_decay_learning_rate:ExponentialDecay
            manual_step_learning_rate:ManualSteps  cosine_decay_learning_rate:CosineDecay)
    ConstantRate:  learning_rate=0.002
    ExponentialDecay:
        initial_learning_rate=0.002  decay_steps:uint=4000000  decay_factor=0.95  staircase=true
        burnin_learning_rate,min_learning_rate=0.0  burnin_steps:uint=0
    ManualSteps:  initial_learning_rate=0.002  schedule:[ManualStep]  warmup=false
    ManualStep:  step:uint  learning_rate=0.002
    CosineDecay:
        learning_rate_base=0.002  total_steps:uint=4000000
        warmup_learning_rate=0.0002  warmup_steps:uint=10000  hold_base_rate_steps:uint=0
"""

_CROP_FIELDS = "min_object_covered,min_area,max_area,overlap_thresh,random_coef:float  clip_boxes=true"
_CROP_DEFAULTS = """
        min_object_covered,max_area=1.0  min_area=0.1  min_aspect_ratio=0.75  max_aspect_ratio=1.33
        overlap_thresh=0.3  clip_boxes=true  random_coef=0.0"""

_AUGMENTATION = f"""
    Augmentation:
        preprocessing_step(
            random_horizontal_flip:HorizontalFlip  random_vertical_flip:VerticalFlip
            random_rotation90:Rotation90  random_crop_image:RandomCrop
            random_crop_to_aspect_ratio:CropToAspectRatio  ssd_random_crop:SsdCrop
            ssd_random_crop_fixed_aspect_ratio:SsdFixedAspectCrop
            random_adjust_brightness:Brightness  random_adjust_contrast:Contrast  random_adjust_hue:Hue
            random_adjust_saturation:Saturation  random_distort_color:DistortColor
            random_pixel_value_scale:PixelValueScale  random_rgb_to_gray:RandomGray
            normalize_image:NormalizeImage  subtract_channel_mean:SubtractMean  adjust_gamma:Gamma
            rgb_to_gray:RgbToGray  scale_boxes_to_pixel_coordinates:BoxesToPixels
            random_image_scale:ImageScale
            random_jitter_boxes:JitterBoxes  random_pad_image:Pad  random_absolute_pad_image:AbsolutePad
            random_crop_pad_image:CropPad  ssd_random_crop_pad:SsdCropPad
            ssd_random_crop_pad_fixed_aspect_ratio:SsdFixedAspectCropPad
            random_black_patches:BlackPatches  random_patch_gaussian:GaussianPatch
            random_resize_method:RandomResizeMethod  resize_image:ResizeImage
            random_self_concat_image:SelfConcat  autoaugment_image:AutoAugment
            random_jpeg_quality:JpegQuality  random_downscale_to_target_pixels:Downscale
            random_square_crop_by_scale:SquareCrop  random_scale_crop_and_pad_to_square:ScaleCropPad
            convert_class_logits_to_softmax:LogitsToSoftmax  drop_label_probabilistically:DropLabel
            remap_labels:RemapLabels)
    HorizontalFlip:  probability=0.5  keypoint_flip_permutation:[int]
    VerticalFlip:  probability=0.5  keypoint_flip_permutation:[int]
    Rotation90:  probability=0.5  keypoint_rot_permutation:[int]
    RandomCrop:  {_CROP_DEFAULTS}
    CropToAspectRatio:  aspect_ratio=1.0  overlap_thresh=0.3  clip_boxes=true
    SsdCrop:  operations:[SsdCropChoice]
    SsdCropChoice:  {_CROP_FIELDS}  min_aspect_ratio,max_aspect_ratio:float
    SsdFixedAspectCrop:  operations:[FixedAspectCropChoice]  aspect_ratio=1.0
    FixedAspectCropChoice:  {_CROP_FIELDS}
    Brightness:  max_delta=0.2
    Contrast:  min_delta=0.8  max_delta=1.25
    Hue:  max_delta=0.02
    Saturation:  min_delta=0.8  max_delta=1.25
    DistortColor:  color_ordering:int
    PixelValueScale:  minval=0.9  maxval=1.1
    RandomGray:  probability=0.1
    NormalizeImage:  original_minval,original_maxval,target_minval:float  target_maxval=1.0
    SubtractMean:  means:[float]
    Gamma:  gamma,gain=1.0
    ImageScale:  min_scale_ratio=0.5  max_scale_ratio=2.0
    JitterBoxes:  ratio=0.05  jitter_mode:JitterMode
    JitterMode =
        DEFAULT EXPAND SHRINK EXPAND_SYMMETRIC SHRINK_SYMMETRIC EXPAND_SYMMETRIC_XY SHRINK_SYMMETRIC_XY
    Pad:  min_image_height,min_image_width,max_image_height,max_image_width:int  pad_color:[float]
    AbsolutePad:  max_height_padding,max_width_padding:int  pad_color:[float]
    CropPad:  min_padded_size_ratio,max_padded_size_ratio,pad_color:[float]  {_CROP_DEFAULTS}
    SsdCropPad:  operations:[CropPadChoice]
    CropPadChoice:
        {_CROP_FIELDS}  min_aspect_ratio,max_aspect_ratio,pad_color_r,pad_color_g,pad_color_b:float
        min_padded_size_ratio,max_padded_size_ratio:[float]
    SsdFixedAspectCropPad:
        operations:[SsdCropChoice]  aspect_ratio=1.0  min_padded_size_ratio,max_padded_size_ratio:[float]
    BlackPatches:  max_black_patches=10  probability=0.5  size_to_image_ratio=0.1
    GaussianPatch:
        random_coef,min_gaussian_stddev=0.0  max_gaussian_stddev=1.0  min_patch_size=1  max_patch_size=250
    RandomResizeMethod:  target_height,target_width:int
    ResizeImage:  new_height,new_width:int  method:ResizeMethod
    SelfConcat:  concat_vertical_probability,concat_horizontal_probability=0.1
    AutoAugment:  policy_name="v0"
    JpegQuality:  random_coef=0.0  min_jpeg_quality=0  max_jpeg_quality=100
    Downscale:  random_coef=0.0  min_target_pixels=300000  max_target_pixels=500000
    SquareCrop:  max_border=128  scale_min=0.6  scale_max=1.3  num_scales=8
    ScaleCropPad:  output_size=512  scale_min=0.1  scale_max=2.0
    RgbToGray:
    BoxesToPixels:
    LogitsToSoftmax:  temperature=1.0
    DropLabel:  label:int  drop_probability=1.0
    RemapLabels:  original_labels:[int]  new_label:int
"""

_SSD = """
    Ssd:
        num_classes:int  image_resizer:ImageResizer  feature_extractor:FeatureExtractor
        anchor_generator:AnchorGenerator  box_predictor:BoxPredictor  box_coder:BoxCoder
        matcher:Matcher  similarity_calculator:Similarity  loss:Loss  post_processing:PostProcessing
        normalize_loss_by_num_matches,add_background_class=true
        encode_background_as_zeros,normalize_loc_loss_by_codesize=false
        freeze_batchnorm,inplace_batchnorm_update=false  negative_class_weight,implicit_example_weight=1.0
        explicit_background_class,use_confidences_as_targets,return_raw_detections_during_predict=false
        mask_head_config:SsdMaskHead
    FeatureExtractor:
        type:string  depth_multiplier=1.0  min_depth=16  num_layers=6  pad_to_multiple=1
        conv_hyperparams:Hyperparams  pyramid(fpn:Fpn bifpn:BiFpn)
        override_base_feature_extractor_hyperparams,use_explicit_padding,use_depthwise=false
        replace_preprocessor_with_placeholder=false
        batch_norm_trainable=true  # Dropped from the format, but the zoo's exported configs have it.
    Fpn:  min_level=3  max_level=7  additional_layer_depth=256
    BiFpn:
        min_level=3  max_level=7  num_iterations,num_filters:int  combine_method="fast_attention"
        use_native_resize_op=false
    SsdMaskHead:
        mask_height,mask_width,initial_crop_size=15  masks_are_class_agnostic=true
        mask_prediction_conv_depth=256  mask_prediction_num_conv_layers=2  conv_hyperparams:Hyperparams
        convolve_then_upsample_masks=false  mask_loss_weight=5.0  mask_loss_sample_size=16

    BoxCoder:
        box_coder_oneof(
            faster_rcnn_box_coder:FasterRcnnBoxCoder  mean_stddev_box_coder:MeanStddevBoxCoder
            square_box_coder:SquareBoxCoder  keypoint_box_coder:KeypointBoxCoder)
    FasterRcnnBoxCoder:  y_scale,x_scale=10.0  height_scale,width_scale=5.0
    MeanStddevBoxCoder:  stddev=0.01
    SquareBoxCoder:  y_scale,x_scale=10.0  length_scale=5.0
    KeypointBoxCoder:  num_keypoints:int  y_scale,x_scale=10.0  height_scale,width_scale=5.0
    Matcher:  matcher_oneof(argmax_matcher:ArgmaxMatcher bipartite_matcher:BipartiteMatcher)
    ArgmaxMatcher:
        matched_threshold,unmatched_threshold=0.5  negatives_lower_than_unmatched=true
        ignore_thresholds,force_match_for_each_row,use_matmul_gather=false
    BipartiteMatcher:  use_matmul_gather=false
    Similarity:
        region_similarity(
            iou_similarity:IouSimilarity  ioa_similarity,neg_sq_dist_similarity:Empty
            thresholded_iou_similarity:ThresholdedIou)
    IouSimilarity:
    ThresholdedIou:  iou_threshold=0.5

    Loss:
        localization_loss:LocalizationLoss  classification_loss:ClassificationLoss
        localization_weight,classification_weight=1.0  hard_example_miner:HardExampleMiner
        random_example_sampler:RandomSampler  equalization_loss:EqualizationLoss
        expected_loss_weights:ExpectedWeights
        min_num_negative_samples=0.0  desired_negative_sampling_ratio=3.0
    LocalizationLoss:
        localization_loss(
            weighted_smooth_l1:SmoothL1Loss  weighted_l2:L2Loss
            weighted_iou,weighted_giou,l1_localization_loss:Empty)
    SmoothL1Loss:  anchorwise_output=false  delta=1.0
    L2Loss:  anchorwise_output=false
    RandomSampler:  positive_sample_fraction=0.01
    EqualizationLoss:  weight=0.0  exclude_prefixes:[string]
    ExpectedWeights = NONE EXPECTED_SAMPLING REWEIGHTING_UNMATCHED_ANCHORS
"""

_TWO_STAGE = """
    FasterRcnn:
        number_of_stages=2  num_classes:int  image_resizer:ImageResizer
        feature_extractor:TwoStageFeatureExtractor  first_stage_anchor_generator:AnchorGenerator
        first_stage_atrous_rate=1  first_stage_box_predictor_conv_hyperparams:Hyperparams
        first_stage_box_predictor_kernel_size=3  first_stage_box_predictor_depth=512
        first_stage_minibatch_size=256  first_stage_positive_balance_fraction=0.5
        first_stage_nms_score_threshold=0.0  first_stage_nms_iou_threshold=0.7  first_stage_max_proposals=300
        first_stage_localization_loss_weight,first_stage_objectness_loss_weight=1.0
        initial_crop_size,maxpool_kernel_size,maxpool_stride:int
        second_stage_box_predictor:BoxPredictor  second_stage_post_processing:PostProcessing
        second_stage_batch_size=64  second_stage_balance_fraction=0.25
        second_stage_localization_loss_weight,second_stage_classification_loss_weight=1.0
        second_stage_mask_prediction_loss_weight=1.0  second_stage_classification_loss:ClassificationLoss
        hard_example_miner:HardExampleMiner  resize_masks,use_partitioned_nms_in_first_stage=true
        inplace_batchnorm_update,clip_anchors_to_image,use_static_shapes,use_static_shapes_for_eval=false
        use_matmul_crop_and_resize,use_matmul_gather_in_matcher,use_static_balanced_label_sampler=false
        return_raw_detections_during_predict,use_combined_nms_in_first_stage=false
        output_final_box_features,output_final_box_rpn_features=false  context_config:Context
    Context:
        max_num_context_features=2000  context_feature_length=2057  attention_bottleneck_dimension=2048
        attention_temperature=0.01  num_attention_heads,num_attention_layers=1  use_long_term_attention=true
        use_self_attention,self_attention_in_sequence=false  attention_position:AttentionPosition
    AttentionPosition = ATTENTION_DEFAULT POST_BOX_CLASSIFIER POST_RPN
    TwoStageFeatureExtractor:
        type:string  first_stage_features_stride=16  pad_to_multiple=32  conv_hyperparams:Hyperparams  fpn:Fpn
        batch_norm_trainable,override_base_feature_extractor_hyperparams=false
        depth_multiplier=1.0  batch_norm_decay:float  # Ours, to train a small model from scratch.
    MaskRcnnPredictor:
        fc_hyperparams,conv_hyperparams:Hyperparams  dropout_keep_probability=0.5  box_code_size=4
        use_dropout,predict_instance_masks,predict_keypoints,masks_are_class_agnostic=false
        share_box_across_classes,convolve_then_upsample_masks=false
        mask_prediction_conv_depth=256  mask_height,mask_width=15  mask_prediction_num_conv_layers=2
    RfcnPredictor:
        conv_hyperparams:Hyperparams  num_spatial_bins_height,num_spatial_bins_width=3  depth=1024
        box_code_size=4  crop_height,crop_width=12
"""

_SHARED_PARTS = """
    ImageResizer:
        image_resizer_oneof(
            fixed_shape_resizer:FixedShapeResizer  keep_aspect_ratio_resizer:KeepAspectRatioResizer
            identity_resizer:Empty  conditional_shape_resizer:ConditionalResizer
            pad_to_multiple_resizer:PadToMultipleResizer)
    FixedShapeResizer:  height,width=300  resize_method:ResizeMethod  convert_to_grayscale=false
    KeepAspectRatioResizer:
        min_dimension=600  max_dimension=1024  resize_method:ResizeMethod
        pad_to_max_dimension,convert_to_grayscale=false  per_channel_pad_value:[float]
    ConditionalResizer:
        condition:ResizeCondition=GREATER  size_threshold=300  resize_method:ResizeMethod
        convert_to_grayscale=false
    PadToMultipleResizer:  multiple=1  convert_to_grayscale=false
    ResizeMethod = BILINEAR NEAREST_NEIGHBOR BICUBIC AREA
    ResizeCondition = INVALID GREATER SMALLER

    Hyperparams:
        op:LayerKind  regularizer:Regularizer  initializer:Initializer  activation:Activation=RELU
        normalizer_oneof(batch_norm,sync_batch_norm:BatchNorm group_norm:Empty)
        regularize_depthwise,force_use_bias=false
    LayerKind = CONV=1 FC
    Activation = NONE RELU RELU_6 SWISH
    Regularizer:  regularizer_oneof(l1_regularizer:L1Regularizer l2_regularizer:L2Regularizer)
    L1Regularizer:  weight=1.0
    L2Regularizer:  weight=1.0
    Initializer:
        initializer_oneof(
            truncated_normal_initializer:TruncatedNormal  random_normal_initializer:RandomNormal
            variance_scaling_initializer:VarianceScaling  keras_initializer_by_name:string)
    TruncatedNormal:  mean=0.0  stddev=1.0
    RandomNormal:  mean=0.0  stddev=1.0
    VarianceScaling:  factor=2.0  uniform=false  mode:FanMode
    FanMode = FAN_IN FAN_OUT FAN_AVG
    BatchNorm:  decay=0.999  epsilon=0.001  center,train=true  scale=false

    AnchorGenerator:
        anchor_generator_oneof(
            ssd_anchor_generator:SsdAnchors  multiscale_anchor_generator:MultiscaleAnchors
            grid_anchor_generator:GridAnchors  flexible_grid_anchor_generator:FlexibleGridAnchors)
    SsdAnchors:
        num_layers=6  min_scale=0.2  max_scale=0.95  scales,aspect_ratios:[float]
        interpolated_scale_aspect_ratio,base_anchor_height,base_anchor_width=1.0
        reduce_boxes_in_lowest_layer=true  height_stride,width_stride,height_offset,width_offset:[int]
    MultiscaleAnchors:
        min_level=3  max_level=7  anchor_scale=4.0  aspect_ratios:[float]  scales_per_octave=2
        normalize_coordinates=true
    GridAnchors:
        height,width=256  height_stride,width_stride=16  height_offset,width_offset=0
        scales,aspect_ratios:[float]
    FlexibleGridAnchors:  anchor_grid:[AnchorGrid]  normalize_coordinates=true
    AnchorGrid:  base_sizes,aspect_ratios:[float]  height_stride,width_stride,height_offset,width_offset:uint

    BoxPredictor:
        box_predictor_oneof(
            convolutional_box_predictor:ConvolutionalPredictor
            weight_shared_convolutional_box_predictor:WeightSharedPredictor
            mask_rcnn_box_predictor:MaskRcnnPredictor  rfcn_box_predictor:RfcnPredictor)
    ConvolutionalPredictor:
        conv_hyperparams:Hyperparams  min_depth,max_depth,num_layers_before_predictor=0  kernel_size=1
        use_dropout=true  dropout_keep_probability=0.8  use_depthwise,apply_sigmoid_to_scores=false
        box_code_size=4  class_prediction_bias_init=0.0  box_encodings_clip_range:ClipRange
    WeightSharedPredictor:
        conv_hyperparams:Hyperparams  depth,num_layers_before_predictor=0  kernel_size=3
        use_dropout,use_depthwise,share_prediction_tower=false  dropout_keep_probability=0.8
        box_code_size=4  class_prediction_bias_init=0.0  box_encodings_clip_range:ClipRange
        apply_conv_hyperparams_to_heads,apply_conv_hyperparams_pointwise=false  score_converter:ScoreConverter
    ClipRange:  min,max:float

    ClassificationLoss:
        classification_loss(
            weighted_sigmoid:SigmoidLoss  weighted_sigmoid_focal:FocalLoss  weighted_softmax:SoftmaxLoss
            weighted_logits_softmax:LogitsSoftmaxLoss  bootstrapped_sigmoid:BootstrappedLoss
            penalty_reduced_logistic_focal_loss:PenaltyReducedLoss
            weighted_dice_classification_loss:DiceLoss)
    SigmoidLoss:  anchorwise_output=false
    FocalLoss:  anchorwise_output=false  gamma=2.0  alpha:float
    SoftmaxLoss:  anchorwise_output=false  logit_scale=1.0
    LogitsSoftmaxLoss:  anchorwise_output=false  logit_scale=1.0
    BootstrappedLoss:  alpha:float  hard_bootstrap,anchorwise_output=false
    PenaltyReducedLoss:  alpha,beta:float
    DiceLoss:  squared_normalization,is_prediction_probability=false
    HardExampleMiner:
        num_hard_examples=64  iou_threshold=0.7  loss_type:MinedLoss
        max_negatives_per_positive,min_negatives_per_image=0
    MinedLoss = BOTH CLASSIFICATION LOCALIZATION

    PostProcessing:  batch_non_max_suppression:Nms  score_converter:ScoreConverter  logit_scale=1.0
    Nms:
        score_threshold,soft_nms_sigma=0.0  iou_threshold=0.6
        max_detections_per_class,max_total_detections=100  max_classes_per_detection=1
        use_static_shapes,use_class_agnostic_nms,use_partitioned_nms,use_combined_nms=false
        use_hard_nms,use_cpu_nms=false  change_coordinate_frame=true
    ScoreConverter = IDENTITY SIGMOID SOFTMAX
"""

MESSAGES = Schema(_PIPELINE, _TRAINING, _AUGMENTATION, _SSD, _TWO_STAGE, _SHARED_PARTS)
